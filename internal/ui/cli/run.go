package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func runCommand(a *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "List, show, approve, abort and retry runs",
		Long:  "A run is one execution of a runbook, such as a failover.",
		Example: `  drctl run list
  drctl run show 3`,
	}
	cmd.AddCommand(runListCommand(a), runShowCommand(a), runApproveCommand(a), runAbortCommand(a), runRetryCommand(a))
	return cmd
}

func runListCommand(a *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "list [SERVICE]",
		Short: "List runs, newest first",
		Example: `  drctl run list
  drctl run list orders --json`,
		Args: console.ServiceArg(console.Optional),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			runs, err := client.Runs(cmd.Context(), console.ServiceOf(args))
			if err != nil {
				return err
			}
			if len(runs) == 0 {
				fmt.Fprintln(a.Human(), "no runs yet")
			} else {
				render.Runs(a.Human(), runs)
			}
			return a.Emit(console.OrEmpty(runs))
		}),
	}
}

func runShowCommand(a *console.Console) *cobra.Command {
	var id model.RunID
	return &cobra.Command{
		Use:     "show ID",
		Short:   "Show a run and the timeline of its steps",
		Example: "  drctl run show 3",
		Args:    console.NumberArg(&id, "run, as drctl run list"),
		RunE:    show(a, func(client *api.Client, ctx context.Context) (summary.Run, error) { return client.Run(ctx, id) }, render.Run),
	}
}

func runRetryCommand(a *console.Console) *cobra.Command {
	var id model.RunID
	var detach bool
	cmd := &cobra.Command{
		Use:     "retry ID",
		Short:   "Continue a failed run",
		Long:    "Continue a failed run from the steps that failed, and follow it to its end.",
		Example: "  drctl run retry 3",
		Args:    console.NumberArg(&id, "run, as drctl run list"),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			if err := a.Confirm(fmt.Sprintf("retry run %d", id)); err != nil {
				return err
			}
			run, err := api.Do[summary.Run](cmd.Context(), client, api.RouteRetry.With(fmt.Sprint(id)), api.Empty{})
			if err != nil {
				return err
			}
			return a.Follow(cmd.Context(), client, run, detach)
		}),
	}
	console.DetachFlag(cmd, &detach)
	return cmd
}

func runApproveCommand(a *console.Console) *cobra.Command {
	var detach bool
	cmd := decide(a, &cobra.Command{
		Use:     "approve ID",
		Short:   "Let a run that waits for an approval go ahead",
		Example: `  drctl run approve 3 --reason "the provider confirms the outage"`,
	}, api.RouteApprove, func(ctx context.Context, client *api.Client, run summary.Run) error {
		return a.Follow(ctx, client, run, detach)
	})
	console.DetachFlag(cmd, &detach)
	return cmd
}

func runAbortCommand(a *console.Console) *cobra.Command {
	return decide(a, &cobra.Command{
		Use:   "abort ID",
		Short: "Give a run up",
		Long: `Give a run up. Before its promotion, the service stays where it was and the
steps' undos run. After it, the remaining steps stop, for drctl run retry to
finish. A drill ends its fault and goes home; abort it again to keep it from moving.`,
		Example: `  drctl run abort 3 --reason "false alarm"`,
	}, api.RouteAbort, func(_ context.Context, _ *api.Client, run summary.Run) error {
		if run.Status == model.RunRunning {
			return a.Done(run, "run %d is cleaning up\n  see: drctl run show %[1]d", run.ID)
		}
		return a.Done(run, "%s", render.Outcome(run))
	})
}

// decide makes cmd show a run, ask, send a decision on it, and then go on.
func decide(
	a *console.Console, cmd *cobra.Command, route api.Route, then func(context.Context, *api.Client, summary.Run) error,
) *cobra.Command {
	var id model.RunID
	var decision api.Decision
	cmd.Args = console.NumberArg(&id, "run, as drctl run list")
	cmd.Flags().StringVar(&decision.Reason, "reason", "", "why, for the record")
	cmd.RunE = a.Online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		run, err := client.Run(cmd.Context(), id)
		if err != nil {
			return err
		}
		if !a.Yes {
			render.Run(a.Preview(), run)
		}
		if err := a.Confirm(fmt.Sprintf("%s run %d", cmd.Name(), id)); err != nil {
			return err
		}
		if run, err = api.Do[summary.Run](cmd.Context(), client, route.With(fmt.Sprint(id)), decision); err != nil {
			return err
		}
		return then(cmd.Context(), client, run)
	})
	return cmd
}

// sender posts a request as it is when it is sent, since agreeing to a plan changes it.
func sender[In any](client *api.Client, route api.Route, request *In) func(context.Context) (summary.Run, error) {
	return func(ctx context.Context) (summary.Run, error) {
		return api.Do[summary.Run](ctx, client, route, request)
	}
}
