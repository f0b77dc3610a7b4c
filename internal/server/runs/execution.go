package runs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/proxies"
	"github.com/failoverd/failoverd/internal/server/store"
	"github.com/failoverd/failoverd/runbooks/executor"
)

// Execution is this leader's share of a run. Every step first looks in the
// state for what an earlier leader has already done.
type Execution struct {
	ID           model.RunID
	Log          *slog.Logger
	Store        *store.Store
	Peers        *peers.Pool
	Observations *observe.Observations
	Proxies      *proxies.Registry
}

// RulePatience is how long a safety rule may refuse a step before the run
// fails. It outlasts a gap in the reports.
const RulePatience = 2 * api.Freshness

// Refused is a refusal as an error, or nil.
func Refused(refusal *model.Refusal) error {
	if refusal == nil {
		return nil
	}
	return fmt.Errorf("the safety rule %s refuses: %s",
		refusal.Rule, strings.Join(append([]string{refusal.Reason}, refusal.Details...), "; "))
}

// Explain puts all of a refusal into an error's text.
func Explain(err error) error {
	if refusal, ok := errors.AsType[*model.Error](err); ok && refusal.Refusal != nil && refusal.Refusal.Command != "" {
		return fmt.Errorf("%w; to go ahead: %s", Refused(refusal.Refusal), refusal.Refusal.Command)
	} else if ok && refusal.Refusal != nil {
		return Refused(refusal.Refusal)
	}
	return err
}

// Look returns the run and its service as they are now.
func (e Execution) Look() (state.Run, policy.View) {
	current := e.Store.Get()
	run, _ := current.Run(e.ID)
	return run, e.Observations.View(current, run.Service)
}

// Changed closes soon after the run or its service has.
func (e Execution) Changed() <-chan struct{} {
	run, _ := e.Store.Get().Run(e.ID)
	return e.Store.Changed(run.Service)
}

// Await calls check as things change until it has no objection. After patience,
// or when ctx ends, the last objection is the step's failure.
func (e Execution) Await(ctx context.Context, patience time.Duration, check func(state.Run, policy.View) error) error {
	for began := time.Now(); ; {
		changed := e.Changed()
		err := check(e.Look())
		if err == nil {
			return nil
		}
		if (patience > 0 && time.Since(began) > patience) || !watch.Sleep(ctx, store.Tick, changed) {
			return executor.Permanent(err)
		}
	}
}
