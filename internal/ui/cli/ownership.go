package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// failurePatience is how long a node may fail before drctl stops waiting for it. A node shows its last failure
// until its next try has ended, so this is longer than a start may take on a busy host.
const failurePatience = 15 * time.Second

// ownershipChange is one of the two ways in which a database changes hands.
type ownershipChange struct {
	route api.Route
	done  func(summary.OwnershipPlan, summary.ServiceStatus) bool
	past  string
}

func ownershipCommands(a *console.Console) []*cobra.Command {
	return []*cobra.Command{
		ownershipCommand(a, ownershipChange{api.RouteAdopt, adopted, "adopted"}, &cobra.Command{
			Use:   "adopt SERVICE",
			Short: "Take over a running primary and its standbys",
			Long: `Take over the PostgreSQL that runs in the service's data directories. Each node
restarts once, the primary first, and keeps its data and its own configuration.
A standby with an empty directory is cloned.`,
			Example: "  drctl adopt orders --dry-run\n  drctl adopt orders",
		}),
		ownershipCommand(a, ownershipChange{api.RouteRelease, released, "released"}, &cobra.Command{
			Use:   "release SERVICE",
			Short: "Hand a database back, running",
			Long: `Stop managing a service's database. Each node restarts once, on its own
configuration, and the standbys follow the present primary. Nothing fails over
or is backed up until drctl adopt.`,
			Example: "  drctl release orders --dry-run\n  drctl release orders",
		}),
	}
}

// adopted does not wait for clones, which may take hours.
func adopted(plan summary.OwnershipPlan, service summary.ServiceStatus) bool {
	return service.Epoch > plan.Epoch && !slices.ContainsFunc(service.Nodes, func(node summary.NodeStatus) bool {
		cloned := slices.ContainsFunc(plan.Changes, func(c model.Change) bool { return c.Node == node.Name && c.Kind == model.ChangeClone })
		return !cloned && node.Phase != string(model.PhasePrimary) && node.Phase != string(model.PhaseStandby)
	})
}

func released(_ summary.OwnershipPlan, service summary.ServiceStatus) bool {
	return service.State == model.Paused && !slices.ContainsFunc(service.Nodes, func(node summary.NodeStatus) bool {
		return node.Phase != string(model.PhaseUnmanaged)
	})
}

func ownershipCommand(a *console.Console, h ownershipChange, cmd *cobra.Command) *cobra.Command {
	var dryRun bool
	cmd.Args = console.ServiceArg(console.Required)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list every change, and make none")
	cmd.RunE = a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
		ctx, route := cmd.Context(), h.route.With(args[0])
		plan, err := api.Do[summary.OwnershipPlan](ctx, client, route, api.OwnershipRequest{DryRun: true})
		if err != nil {
			return err
		}
		if dryRun {
			render.OwnershipPlan(a.Human(), cmd.Name(), plan)
			return a.Done(plan, "this is a dry run; nothing was changed")
		}
		render.OwnershipPlan(a.Preview(), cmd.Name(), plan)
		if err := a.Confirm(cmd.Name() + " " + args[0]); err != nil {
			return err
		}
		if _, err := api.Do[summary.OwnershipPlan](ctx, client, route, api.OwnershipRequest{IfEpoch: &plan.Epoch}); err != nil {
			return err
		}
		service, err := h.await(ctx, client, plan)
		if err != nil {
			return err
		}
		fmt.Fprintf(a.Human(), "%s %s\n", h.past, args[0])
		for _, node := range service.Nodes {
			line := fmt.Sprintf("%s is %s: %s", node.Name, node.Phase, node.Detail)
			fmt.Fprintln(a.Human(), " ", render.Clean(strings.TrimSuffix(line, ": ")))
		}
		a.Warn(service.Warnings)
		return cmp.Or(a.Emit(plan), leftStopped(plan, service))
	})
	return cmd
}

// leftStopped is the error of a release after which a node did not start.
func leftStopped(plan summary.OwnershipPlan, service summary.ServiceStatus) error {
	for _, node := range service.Nodes {
		restarted := slices.ContainsFunc(plan.Changes, func(c model.Change) bool {
			return c.Node == node.Name && c.Kind == model.ChangeRestart
		})
		if restarted && node.Detail == model.UnmanagedStopped {
			return fmt.Errorf("PostgreSQL did not start on %s; correct its configuration, and start it with pg_ctl", node.Name)
		}
	}
	return nil
}

func (h ownershipChange) await(
	ctx context.Context, client *api.Client, plan summary.OwnershipPlan,
) (service summary.ServiceStatus, err error) {
	see := "drctl status " + string(plan.Service)
	var failure error
	well := time.Now()
	err = console.Track(ctx, "the change of "+string(plan.Service), see, func(ctx context.Context) (bool, error) {
		latest, err := serviceStatus(ctx, client, plan.Service)
		if err == nil {
			service = latest
		}
		if err != nil || h.done(plan, service) {
			return true, err
		}
		at := slices.IndexFunc(service.Nodes, func(n summary.NodeStatus) bool {
			return n.Phase == string(model.PhaseFailed) || n.Phase == "unreachable"
		})
		if at < 0 {
			well = time.Now()
		} else if node := service.Nodes[at]; time.Since(well) > failurePatience {
			failure = fmt.Errorf("%s is not %s yet: %s is %s: %s\n  see: %s", plan.Service, h.past, node.Name, node.Phase, node.Detail, see)
		}
		return failure != nil, nil
	})
	return service, cmp.Or(err, failure)
}
