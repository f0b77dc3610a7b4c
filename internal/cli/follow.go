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
	"github.com/failoverd/failoverd/internal/cli/render"
)

// followPatience is how long a run is followed with no news of it.
const followPatience = time.Minute

func detachFlag(cmd *cobra.Command, detach *bool) {
	cmd.Flags().BoolVar(detach, "detach", false, "start the run and return, without following it")
}

// follow shows a run until it ends, and fails unless it succeeded.
func (a *app) follow(ctx context.Context, client *api.Client, run api.Run, detach bool) error {
	fmt.Fprintln(a.human(), render.Title(run))
	if detach {
		fmt.Fprintf(a.human(), "  see: drctl run show %d\n", run.ID)
		return a.emit(run)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	var progress render.Progress
	progress.Update(a.human(), run)
	for heard := time.Now(); run.Status == api.RunRunning; {
		if !sleep(ctx) {
			return fmt.Errorf("interrupted, but run %d goes on\n  see: drctl run show %d", run.ID, run.ID)
		}
		latest, err := client.Run(ctx, run.ID)
		if err == nil {
			run, heard = latest, time.Now()
			progress.Update(a.human(), run)
			continue
		}
		// During an election, the server that answers may not know of the run yet.
		code := api.CodeOf(err)
		if passing := code == api.CodeUnavailable || code == api.CodeNotFound; !passing || time.Since(heard) > followPatience {
			return fmt.Errorf("lost track of run %d, which may still go on: %w\n  see: drctl run show %d", run.ID, err, run.ID)
		}
	}
	fmt.Fprintln(a.human(), render.Outcome(run))
	if err := a.emit(run); err != nil || run.Status == api.RunSucceeded {
		return err
	}
	return errReported
}
