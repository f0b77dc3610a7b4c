package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// followPatience is how long a run is followed with no news of it.
const followPatience = time.Minute

func detachFlag(cmd *cobra.Command, detach *bool) {
	cmd.Flags().BoolVar(detach, "detach", false, "start the run and return, without following it")
}

// follow shows a run until it ends, and fails unless it succeeded.
func (a *app) follow(ctx context.Context, client *api.Client, run model.Run, detach bool) error {
	fmt.Fprintln(a.human(), render.Title(run))
	see := fmt.Sprintf("drctl run show %d", run.ID)
	if detach {
		fmt.Fprintln(a.human(), "  see:", see)
		return a.emit(run)
	}
	var progress render.Progress
	progress.Update(a.human(), run)
	if run.Status == model.RunRunning {
		if err := track(ctx, fmt.Sprintf("run %d", run.ID), see, func(ctx context.Context) (bool, error) {
			latest, err := client.Run(ctx, run.ID)
			if err == nil {
				run = latest
				progress.Update(a.human(), run)
			}
			return run.Status != model.RunRunning, err
		}); err != nil {
			return err
		}
	}
	fmt.Fprintln(a.human(), render.Outcome(run))
	if err := a.emit(run); err != nil || run.Status == model.RunSucceeded {
		return err
	}
	return errReported
}

// track polls something that goes on in the cluster until it has ended.
func track(ctx context.Context, what, see string, poll func(context.Context) (ended bool, err error)) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	for heard := time.Now(); watch.Sleep(ctx, pollInterval, nil); {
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
