package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "List, show, approve, abort and retry runs",
		Long:  "A run is one execution of a runbook, such as a failover.",
		Example: `  drctl run list
  drctl run show 3`,
	}
	cmd.AddCommand(a.runListCommand(), a.runShowCommand(), a.runApproveCommand(), a.runAbortCommand(), a.runRetryCommand())
	return cmd
}

func (a *app) runListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list [SERVICE]",
		Short: "List runs, newest first",
		Example: `  drctl run list
  drctl run list orders --json`,
		Args: serviceArg(optional),
		RunE: a.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			runs, err := client.Runs(cmd.Context(), serviceOf(args))
			if err != nil {
				return err
			}
			if len(runs) == 0 {
				fmt.Fprintln(a.human(), "no runs yet")
			} else {
				render.Runs(a.human(), runs)
			}
			return a.emit(orEmpty(runs))
		}),
	}
}

func (a *app) runShowCommand() *cobra.Command {
	var id model.RunID
	return &cobra.Command{
		Use:     "show ID",
		Short:   "Show a run and the timeline of its steps",
		Example: "  drctl run show 3",
		Args:    numberArg(&id, "run, as drctl run list"),
		RunE: a.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			run, err := client.Run(cmd.Context(), id)
			if err != nil {
				return err
			}
			render.Run(a.human(), run)
			return a.emit(run)
		}),
	}
}

func (a *app) runRetryCommand() *cobra.Command {
	var id model.RunID
	var detach bool
	cmd := &cobra.Command{
		Use:     "retry ID",
		Short:   "Continue a failed run",
		Long:    "Continue a failed run from the steps that failed, and follow it to its end.",
		Example: "  drctl run retry 3",
		Args:    numberArg(&id, "run, as drctl run list"),
		RunE: a.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			if err := a.confirm(fmt.Sprintf("retry run %d", id)); err != nil {
				return err
			}
			run, err := client.Retry(cmd.Context(), id)
			if err != nil {
				return err
			}
			return a.follow(cmd.Context(), client, run, detach)
		}),
	}
	detachFlag(cmd, &detach)
	return cmd
}

func (a *app) runApproveCommand() *cobra.Command {
	var detach bool
	cmd := a.decide(&cobra.Command{
		Use:     "approve ID",
		Short:   "Let a run that waits for an approval go ahead",
		Example: `  drctl run approve 3 --reason "the provider confirms the outage"`,
	}, (*api.Client).Approve, func(ctx context.Context, client *api.Client, run model.Run) error {
		return a.follow(ctx, client, run, detach)
	})
	detachFlag(cmd, &detach)
	return cmd
}

func (a *app) runAbortCommand() *cobra.Command {
	return a.decide(&cobra.Command{
		Use:   "abort ID",
		Short: "Give a run up",
		Long: `Give a run up. Before its promotion, the service stays where it was and the
steps' undos run. After it, the remaining steps stop, for drctl run retry to
finish. A drill ends its fault and goes home; abort it again to keep it from moving.`,
		Example: `  drctl run abort 3 --reason "false alarm"`,
	}, (*api.Client).Abort, func(_ context.Context, _ *api.Client, run model.Run) error {
		if run.Status == model.RunRunning {
			fmt.Fprintf(a.human(), "run %d is cleaning up\n  see: drctl run show %[1]d\n", run.ID)
		} else {
			fmt.Fprintln(a.human(), render.Outcome(run))
		}
		return a.emit(run)
	})
}

// decide makes cmd show a run, ask, send a decision on it, and then go on.
func (a *app) decide(cmd *cobra.Command, send func(*api.Client, context.Context, model.RunID, api.Decision) (model.Run, error), then func(context.Context, *api.Client, model.Run) error) *cobra.Command {
	var id model.RunID
	var decision api.Decision
	cmd.Args = numberArg(&id, "run, as drctl run list")
	cmd.Flags().StringVar(&decision.Reason, "reason", "", "why, for the record")
	cmd.RunE = a.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		run, err := client.Run(cmd.Context(), id)
		if err != nil {
			return err
		}
		if !a.yes {
			render.Run(a.preview(), run)
		}
		if err := a.confirm(fmt.Sprintf("%s run %d", cmd.Name(), id)); err != nil {
			return err
		}
		if run, err = send(client, cmd.Context(), id, decision); err != nil {
			return err
		}
		return then(cmd.Context(), client, run)
	})
	return cmd
}

// numberArg reads the number of one run or job into id.
func numberArg[ID ~uint64](id *ID, what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 1 {
			if n, err := strconv.ParseUint(args[0], 10, 64); err == nil && n > 0 {
				*id = ID(n)
				return nil
			}
		}
		return fmt.Errorf("expected the number of one %s shows it, got %.80q", what, args)
	}
}
