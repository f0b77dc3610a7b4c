package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func drillCommand(a *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drill",
		Short: "Run and list drills",
		Long: `A drill is an experiment that the topology describes, of one of these kinds:
  rehearsal   touches no production data path
  switchover  really moves the service, and back
  game-day    injects a fault, and watches the cluster deal with it
  rebuild     rehearses a rebuild from the backups, on a scratch copy`,
		Example: "  drctl drill list\n  drctl drill run quarterly",
	}
	cmd.AddCommand(drillRunCommand(a), &cobra.Command{
		Use:     "list",
		Short:   "List the drills, each with its last result and its next time",
		Example: "  drctl drill list",
		Args:    cobra.NoArgs,
		RunE:    show(a, (*api.Client).Drills, render.Drills),
	})
	return cmd
}

func drillRunCommand(a *console.Console) *cobra.Command {
	var request api.DrillRequest
	var detach bool
	cmd := &cobra.Command{
		Use:   "run NAME",
		Short: "Run a drill, and exit with 0 only if it passes",
		Long: `Run a drill, and follow it to its verdict. It goes on without you, and
drctl run abort cuts it short. A drill that could lose commits, or empty unlogged
tables, needs your answer at the prompt or --accept-data-loss; --yes is not enough.`,
		Example: "  drctl drill run quarterly\n  drctl drill run lose-primary --yes --accept-data-loss",
		Args:    console.NameArg("drill"),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			action := "run the drill " + args[0]
			return a.StartRun(cmd.Context(), client, action, &request.RunRequest, detach, func(ctx context.Context) (summary.Run, error) {
				run, err := api.Do[summary.Run](ctx, client, api.RouteStartDrill.With(args[0]), request)
				// A person who agrees to this plan at the prompt has seen the risk.
				request.AcceptDataLoss = request.AcceptDataLoss || (!a.Yes && run.Drill != nil && run.Drill.Risk != "")
				return run, err
			})
		}),
	}
	cmd.Flags().BoolVar(&request.AcceptDataLoss, "accept-data-loss",
		false, "go ahead although commits or the data of unlogged tables could be lost")
	console.RunFlags(cmd, &request.RunRequest, &detach)
	return cmd
}
