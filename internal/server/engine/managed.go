package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/engine/rds"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/internal/server/store"
	"github.com/failoverd/failoverd/runbooks"
	"github.com/failoverd/failoverd/runbooks/executor"
)

// managed is the engine of RDS and Aurora. The epoch is given first, as to a node,
// and only then is AWS asked: a promotion cannot be taken back.
type managed struct {
	none
	dir          nodedir.Dir
	log          *slog.Logger
	store        *store.Store
	observations *observe.Observations
	probed       *metrics.Probes
	endpoints    endpoints
}

func (*managed) Drain(context.Context, runs.Execution) (string, error) {
	return "Aurora stops the primary itself", nil
}

func (*managed) Choose(_ context.Context, _ runs.Execution, run state.Run, view policy.View, _ bool) (runs.Choice, error) {
	target, refusal := view.RecheckReplica(run)
	return runs.Choice{Target: target, View: view}, runs.Refused(refusal)
}

func (*managed) Health(view policy.View, at model.Placement) []runs.Probed {
	return []runs.Probed{{Name: view.Managed.Primary.ID, Health: view.Endpoint(at.Region).Health}}
}

func (m *managed) Rehearse(ctx context.Context, e runs.Execution, _ runbooks.Step) (string, error) {
	return "AWS lists the target as a replica of the primary; nothing was promoted", m.CheckPromotable(ctx, e)
}

// awsPoll is about how often AWS is asked how far it has come.
const awsPoll = time.Second

func pollAgain(ctx context.Context, err error) bool {
	pause := awsPoll/2 + rand.N(awsPoll)
	if err != nil {
		pause *= 2
	}
	return watch.Sleep(ctx, pause, nil)
}

func (m *managed) database(view policy.View) rds.Database {
	return rds.Database{Spec: *view.Spec.Managed, Regions: view.Cluster.Topology.Regions, Dir: m.dir.Path}
}

func managedMove(view policy.View, to model.RegionName, intent state.Intent) rds.Move {
	return rds.Move{
		From: view.Managed.Primary.Region, To: to, Switchover: intent.Traits().Drains,
		Begun: view.Managed.Promoting() || view.Endpoint(to).Writable,
	}
}

func (m *managed) CheckPromotable(ctx context.Context, e runs.Execution) error {
	run, view := e.Look()
	if view.Spec.Managed == nil {
		return nil
	}
	return m.database(view).Check(ctx, managedMove(view, run.Planned.Region, run.Intent))
}

// FirstWrite has AWS promote the member that has the epoch, and waits for its first commit.
func (m *managed) FirstWrite(ctx context.Context, e runs.Execution) (string, error) {
	for logged := ""; ; {
		run, view := e.Look()
		switch {
		case !run.Promoted || view.Epoch != run.ExpectedEpoch() || view.Spec.Managed == nil:
			return "", executor.Permanent(fmt.Errorf("run %d has no epoch to promote with", run.ID))
		case !view.Managed.Promoting():
			return fmt.Sprintf("AWS has promoted %s, and it has committed", view.Managed.Primary), nil
		}
		pending, err := m.database(view).Promote(ctx, managedMove(view, view.Managed.Pending.Region, run.Intent))
		switch {
		case awsconf.Throttled(err):
			pending = err.Error()
		case err != nil:
			return "", err
		case pending == "":
			if _, err := e.Store.Propose(ctx, "", commands.ManagedWrite{Service: run.Service, Epoch: view.Epoch}); err != nil {
				return "", err
			}
			continue
		}
		if pending != logged {
			logged = pending
			e.Log.Info("a promotion is pending", "service", run.Service, "run", run.ID, "why", pending)
		}
		if !pollAgain(ctx, err) {
			return "", errors.New(pending)
		}
	}
}

func (m *managed) Checks(ctx context.Context, view policy.View) (checks []func() error) {
	database := m.database(view)
	checks = append(checks, database.CheckLogin, func() error { return checkGroups(ctx, view, database) })
	if target, refusal := view.FailoverTarget(); refusal == nil {
		checks = append(checks, func() error {
			return database.Check(ctx, managedMove(view, target.Region, state.Intent{Kind: state.Failover}))
		})
	}
	return checks
}

// checkGroups looks for a way in that no fencer closes, where security groups are the only proof.
func checkGroups(ctx context.Context, view policy.View, database rds.Database) error {
	here := view.Here().Region
	var fenced []string
	for _, spec := range view.Spec.Fencers {
		if spec.Driver != model.FencerSecurityGroup {
			return nil
		}
		fenced = append(fenced, spec.Resources[string(here)])
	}
	if !view.Spec.HasProvingFencer() {
		return nil
	}
	primary, err := database.Describe(ctx, here)
	open := slices.DeleteFunc(primary.SecurityGroups, func(group string) bool { return slices.Contains(fenced, group) })
	if err == nil && len(open) > 0 {
		err = fmt.Errorf("%s can also be reached through %s, which no fencer empties", view.Managed.Primary, state.List(open))
	}
	return err
}
