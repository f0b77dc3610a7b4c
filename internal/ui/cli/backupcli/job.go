package backupcli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func historyCommand(a *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "history [SERVICE]",
		Short:   "List backups and restore tests, newest first",
		Example: "  drctl backup history orders",
		Args:    console.ServiceArg(console.Optional),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			jobs, err := client.Jobs(cmd.Context(), console.ServiceOf(args))
			if err != nil {
				return err
			}
			render.Jobs(a.Human(), jobs)
			return a.Emit(console.OrEmpty(jobs))
		}),
	}
}

func jobShowCommand(a *console.Console) *cobra.Command {
	var id model.JobID
	return &cobra.Command{
		Use:     "show ID",
		Short:   "Show what a backup or restore test measured",
		Example: "  drctl backup show 3",
		Args:    console.NumberArg(&id, "job, as drctl backup history"),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			job, err := client.Job(cmd.Context(), id)
			if err != nil {
				return err
			}
			fmt.Fprintln(a.Human(), render.JobTitle(job))
			render.Job(a.Human(), job)
			return a.Emit(job)
		}),
	}
}

func jobCancelCommand(a *console.Console) *cobra.Command {
	var id model.JobID
	return &cobra.Command{
		Use:     "cancel ID",
		Short:   "Stop a backup or restore test",
		Example: "  drctl backup cancel 3",
		Args:    console.NumberArg(&id, "job, as drctl backup history"),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			if err := a.Confirm(fmt.Sprintf("cancel job %d", id)); err != nil {
				return err
			}
			job, err := client.CancelJob(cmd.Context(), id)
			if err != nil {
				return err
			}
			fmt.Fprintf(a.Human(), "%s is cancelled\n", job.Title())
			return a.Emit(job)
		}),
	}
}

// followJob shows a job until it ends, and fails unless it succeeded.
func followJob(a *console.Console, ctx context.Context, client *api.Client, job model.Job, detach bool) error {
	fmt.Fprintln(a.Human(), render.JobTitle(job))
	see := fmt.Sprintf("drctl backup show %d", job.ID)
	if detach {
		fmt.Fprintln(a.Human(), "  see:", see)
		return a.Emit(job)
	}
	bar := render.NewBar(a.Human())
	err := console.Track(ctx, job.Title(), see, func(ctx context.Context) (bool, error) {
		latest, err := client.Job(ctx, job.ID)
		if err != nil {
			return false, err
		}
		if job = latest; job.Progress != nil && job.Progress.Phase != "" {
			bar.Update(job.Progress.Phase, job.Progress.Done, job.Progress.Total)
		}
		return job.Status != model.JobRunning, nil
	})
	if bar.Close(); err != nil {
		return err
	}
	render.Job(a.Human(), job)
	if err := a.Emit(job); err != nil || job.Status == model.JobSucceeded {
		return err
	}
	return console.ErrReported
}
