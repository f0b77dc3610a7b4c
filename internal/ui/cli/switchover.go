package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func switchoverCommand(a *console.Console) *cobra.Command {
	var request api.SwitchoverRequest
	var at string
	var region model.RegionName
	var detach, cancel bool
	cmd := &cobra.Command{
		Use:   "switchover {SERVICE | --region REGION}",
		Short: "Move a running service with no loss, or bring it back home",
		Long: `Move a running service with no loss. The target region is scaled up and checked
first. Then the primary stops, and the standby is promoted once it has the last
record; if it does not get that, the primary starts again. The old primary
becomes a standby, and its region is scaled down.

No standby has the data of unlogged tables, so any move empties them. If one
holds data, the switchover is refused without --accept-data-loss.`,
		Example: `  drctl switchover orders --to sao-paulo
  drctl switchover orders --to db2 --at "in 2h"
  drctl switchover orders --to db2 --at "2030-03-14 03:00 America/Sao_Paulo"
  drctl switchover orders --cancel
  drctl switchover --region sao-paulo --to fortaleza`,
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) (err error) {
			ctx, service := cmd.Context(), console.ServiceOf(args)
			send := func(ctx context.Context) (summary.Run, error) { return client.Switchover(ctx, service, request) }
			switch {
			case region != "":
				moves := model.FailoverRequest{To: request.To, AcceptDataLoss: request.AcceptDataLoss, RunRequest: request.RunRequest}
				return evacuate(a, ctx, client, region, api.EvacuateRequest{FailoverRequest: moves, Switchover: true}, detach)
			case cancel:
				return unschedule(a, ctx, client, service)
			case !cmd.Flags().Changed("at"):
				return a.StartRun(ctx, client, "switch "+args[0]+" over", &request.RunRequest, detach, send)
			}
			if request.At, err = console.ParseFuture(at, time.Now()); err != nil {
				return err
			}
			if goAhead, err := a.Agree(ctx, fmt.Sprintf("switch %s over at %s", service, render.Time(request.At)),
				&request.RunRequest, send); !goAhead {
				return err
			}
			if _, err := send(ctx); err != nil {
				return err
			}
			return a.Done(request, "%s switches over at %s\n  to cancel: drctl switchover %[1]s --cancel", service, render.Time(request.At))
		}),
	}
	cmd.Flags().StringVar(&request.To, "to", "", "the region or node to move to (default: a standby in another region)")
	cmd.Flags().StringVar(&at, "at", "", "do it at this `time`, which has a zone or is like \"in 2h\"")
	cmd.Flags().BoolVar(&request.AcceptDataLoss, "accept-data-loss",
		false, "go ahead although unlogged tables hold data, which the move empties")
	cmd.Flags().BoolVar(&cancel, "cancel", false, "drop the switchover that is scheduled")
	console.RunFlags(cmd, &request.RunRequest, &detach)
	moveFlags(cmd, &request.RunRequest, &region)
	cmd.MarkFlagsMutuallyExclusive("at", "region", "runbook")
	for _, other := range []string{"to", "at", "dry-run", "region"} {
		cmd.MarkFlagsMutuallyExclusive("cancel", other)
	}
	return cmd
}

func unschedule(a *console.Console, ctx context.Context, client *api.Client, service model.ServiceName) error {
	if err := a.Confirm(fmt.Sprintf("cancel the scheduled switchover of %s", service)); err != nil {
		return err
	}
	if _, err := api.Do[api.Empty](ctx, client, api.RouteUnschedule.With(string(service)), api.Empty{}); err != nil {
		return err
	}
	return a.Done(api.Empty{}, "cancelled: no switchover of %s is scheduled now", service)
}

func restartCommand(a *console.Console) *cobra.Command {
	var request model.RunRequest
	var detach bool
	cmd := &cobra.Command{
		Use:   "restart SERVICE",
		Short: "Restart PostgreSQL on every node, in a safe order",
		Long: `Restart the standbys one at a time and then the primary, for new parameters or
a new minor version. Writes stop while the primary restarts, and nothing fails
over. If a standby does not start again, the primary is not touched.`,
		Example: "  drctl restart orders",
		Args:    console.ServiceArg(console.Required),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			return a.StartRun(cmd.Context(), client, "restart "+args[0], &request, detach,
				sender(client, api.RouteRestart.With(args[0]), &request))
		}),
	}
	console.RunFlags(cmd, &request, &detach)
	return cmd
}
