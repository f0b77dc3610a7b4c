package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func (a *app) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "history [SERVICE]",
		Short:   "List backups and restore tests, newest first",
		Example: "  drctl backup history orders",
		Args:    serviceArg(optional),
		RunE: a.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			jobs, err := client.Jobs(cmd.Context(), serviceOf(args))
			if err != nil {
				return err
			}
			render.Jobs(a.human(), jobs)
			return a.emit(orEmpty(jobs))
		}),
	}
}

func (a *app) jobShowCommand() *cobra.Command {
	var id model.JobID
	return &cobra.Command{
		Use:     "show ID",
		Short:   "Show what a backup or restore test measured",
		Example: "  drctl backup show 3",
		Args:    numberArg(&id, "job, as drctl backup history"),
		RunE: a.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			job, err := client.Job(cmd.Context(), id)
			if err != nil {
				return err
			}
			fmt.Fprintln(a.human(), render.JobTitle(job))
			render.Job(a.human(), job)
			return a.emit(job)
		}),
	}
}

func (a *app) jobCancelCommand() *cobra.Command {
	var id model.JobID
	return &cobra.Command{
		Use:     "cancel ID",
		Short:   "Stop a backup or restore test",
		Example: "  drctl backup cancel 3",
		Args:    numberArg(&id, "job, as drctl backup history"),
		RunE: a.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			if err := a.confirm(fmt.Sprintf("cancel job %d", id)); err != nil {
				return err
			}
			job, err := client.CancelJob(cmd.Context(), id)
			if err != nil {
				return err
			}
			fmt.Fprintf(a.human(), "%s is cancelled\n", job.Title())
			return a.emit(job)
		}),
	}
}

// followJob shows a job until it ends, and fails unless it succeeded.
func (a *app) followJob(ctx context.Context, client *api.Client, job model.Job, detach bool) error {
	fmt.Fprintln(a.human(), render.JobTitle(job))
	see := fmt.Sprintf("drctl backup show %d", job.ID)
	if detach {
		fmt.Fprintln(a.human(), "  see:", see)
		return a.emit(job)
	}
	bar := render.NewBar(a.human())
	err := track(ctx, job.Title(), see, func(ctx context.Context) (bool, error) {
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
	render.Job(a.human(), job)
	if err := a.emit(job); err != nil || job.Status == model.JobSucceeded {
		return err
	}
	return errReported
}
