package runs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// gatherPatience is how long a target may take to get the rest of the log from another standby.
const gatherPatience = 3 * time.Second

// ChoicePatience is how long the choice of a target may take in all.
const ChoicePatience = gatherPatience + RulePatience

// promote chooses the target now that the old primary can add nothing more.
func (e runner) promote(ctx context.Context, _ runbooks.Step) (string, error) {
	run, _ := e.Look()
	if !run.Promoted {
		var choice Choice
		e.engine().CatchUp(ctx, e.Execution)
		began := time.Now()
		err := e.Await(ctx, ChoicePatience, func(run state.Run, view policy.View) (err error) {
			if run.Restores() {
				var refusal *model.Refusal
				choice.Target, refusal = view.Restored(run)
				choice.View, err = view, Refused(refusal)
			} else {
				choice, err = e.executor.Engine(view.Spec).Choose(ctx, e.Execution, run, view, time.Since(began) < gatherPatience)
			}
			return err
		})
		if err := cmp.Or(choice.Failure, err); err != nil {
			return "", err
		}
		target := choice.Target
		if _, err := e.Store.Propose(ctx, "", commands.Grant{
			Service: run.Service, Epoch: run.Epoch, Run: e.ID,
			To: target.Placement, Replayed: target.Replayed, LossBound: target.LossBound, Shutdown: target.Shutdown,
			Unprotected: choice.View.AtRisk(run.Intent),
		}); err != nil && model.CodeOf(err) != model.CodeConflict {
			return "", err
		} else if run, _ = e.Look(); !run.Promoted {
			return "", err
		}
	}
	detail := fmt.Sprintf("%s has epoch %d", state.Name(run.To), run.Epoch+1)
	if run.LossBound != nil && *run.LossBound > 0 {
		detail += fmt.Sprintf("; at most %s of writes are lost", run.LossBound.Std().Round(time.Millisecond))
	}
	if !run.Unprotected.IsZero() {
		detail += "; not protected: " + run.Unprotected.String()
	}
	return detail, nil
}
