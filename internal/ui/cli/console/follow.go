package console

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// PollInterval is how often the cluster is asked about something that is awaited.
const PollInterval = 100 * time.Millisecond

// followPatience is how long a run is followed with no news of it.
const followPatience = time.Minute

// DetachFlag adds --detach.
func DetachFlag(cmd *cobra.Command, detach *bool) {
	cmd.Flags().BoolVar(detach, "detach", false, "start the run and return, without following it")
}

// Follow shows a run until it ends, and fails unless it succeeded.
func (a *Console) Follow(ctx context.Context, client *api.Client, run summary.Run, detach bool) error {
	fmt.Fprintln(a.Human(), render.Title(run))
	see := fmt.Sprintf("drctl run show %d", run.ID)
	if detach {
		return a.Done(run, "  see: %s", see)
	}
	var progress render.Progress
	progress.Update(a.Human(), run)
	if run.Status == model.RunRunning {
		if err := Track(ctx, fmt.Sprintf("run %d", run.ID), see, func(ctx context.Context) (bool, error) {
			latest, err := client.Run(ctx, run.ID)
			if err == nil {
				run = latest
				progress.Update(a.Human(), run)
			}
			return run.Status != model.RunRunning, err
		}); err != nil {
			return err
		}
	}
	fmt.Fprintln(a.Human(), render.Outcome(run))
	if err := a.Emit(run); err != nil || run.Status == model.RunSucceeded {
		return err
	}
	return ErrReported
}

// Track polls something that goes on in the cluster until it has ended.
func Track(ctx context.Context, what, see string, poll func(context.Context) (ended bool, err error)) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	for heard := time.Now(); watch.Sleep(ctx, PollInterval, nil); {
		ended, err := poll(ctx)
		// During an election, the server that answers may not know of it yet.
		switch code := model.CodeOf(err); {
		case err == nil && ended:
			return nil
		case err == nil:
			heard = time.Now()
		case (code != model.CodeUnavailable && code != model.CodeNotFound) || time.Since(heard) > followPatience:
			return fmt.Errorf("lost track of %s, which may still go on: %w\n  see: %s", what, err, see)
		}
	}
	return fmt.Errorf("interrupted, but %s goes on\n  see: %s", what, see)
}

// RunFlags adds the flags of every command that starts a run.
func RunFlags(cmd *cobra.Command, request *model.RunRequest, detach *bool) {
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run",
		false, "show the steps, the safety rules' answers and the expected time, and change nothing")
	DetachFlag(cmd, detach)
}

// Agree shows the plan of a request, which send makes, and asks whether to go
// ahead. It then leaves the request ready to be sent in earnest.
func (a *Console) Agree(
	ctx context.Context, action string, request *model.RunRequest, send func(context.Context) (summary.Run, error),
) (goAhead bool, err error) {
	dryRun := request.DryRun
	request.DryRun = true
	plan, err := send(ctx)
	if refusal, ok := errors.AsType[*model.Error](err); ok && refusal.Refusal != nil && !dryRun {
		refusal.Refusal.Answers = nil
	}
	if err != nil {
		return false, err
	}
	if dryRun {
		render.Plan(a.Human(), plan, true)
		return false, a.Done(plan, "dry run: nothing was changed")
	}
	render.Plan(a.Preview(), plan, false)
	// The service may fail over by itself while a person thinks, and must not then move again.
	request.DryRun, request.IfEpoch = false, plan.Epoch
	err = a.Confirm(action)
	return err == nil, err
}

// StartRun starts and follows the run that a person has agreed to.
func (a *Console) StartRun(
	ctx context.Context, client *api.Client, action string, request *model.RunRequest, detach bool,
	send func(context.Context) (summary.Run, error),
) error {
	if goAhead, err := a.Agree(ctx, action, request, send); !goAhead {
		return err
	}
	run, err := send(ctx)
	if err != nil {
		return err
	}
	return a.Follow(ctx, client, run, detach)
}
