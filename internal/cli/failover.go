package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/cli/render"
)

func (a *app) failoverCommand() *cobra.Command {
	var request api.FailoverRequest
	var detach bool
	cmd := &cobra.Command{
		Use:   "failover SERVICE",
		Short: "Move a service out of its region",
		Long: `Move a service out of a region that may not be able to cooperate. It checks the
safety rules, shows the plan, asks, and follows the run to its end. No standby
is promoted until the old primary provably takes no more writes.

These safety rules can be overridden:

  cooldown  the service failed over a short while ago
  rpo       more writes could be lost than the RPO allows
  all-down  every region looks down, so the probes may be at fault

The rules residency and healthy-target cannot. Manual mode and a pause never
block this command.`,
		Example: `  drctl failover orders
  drctl failover orders --to fortaleza --reason "fire in the data centre"
  drctl failover orders --accept-data-loss --override cooldown --yes`,
		Args: serviceArg(required),
		RunE: a.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if err := checkOverrides(request.Override); err != nil {
				return err
			}
			request.AcceptDataLoss = request.AcceptDataLoss || slices.Contains(request.Override, "rpo")
			service, dryRun := serviceOf(args), request.DryRun
			request.DryRun = true
			plan, err := client.Failover(cmd.Context(), service, request)
			if err != nil {
				return err
			}
			if dryRun {
				fmt.Fprint(a.human(), describePlan(plan), "dry run: nothing was changed\n")
				return a.emit(plan)
			}
			fmt.Fprint(a.preview(), describePlan(plan))
			if err := a.confirm("fail over " + string(service)); err != nil {
				return err
			}
			// The service may fail over by itself while a person thinks, and must not then move again.
			request.DryRun, request.IfEpoch = false, plan.Epoch
			run, err := client.Failover(cmd.Context(), service, request)
			if err != nil {
				return err
			}
			return a.follow(cmd.Context(), client, run, detach)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&request.To, "to", "", "the region or node to move to (default: the eligible standby with the most WAL)")
	flags.BoolVar(&request.AcceptDataLoss, "accept-data-loss", false, "go ahead even if more could be lost than the RPO allows")
	flags.StringSliceVar(&request.Override, "override", nil, "go ahead despite a safety `rule`: cooldown, rpo or all-down; may be repeated")
	flags.StringVar(&request.Reason, "reason", "", "why, for the record")
	flags.BoolVar(&request.DryRun, "dry-run", false, "check the safety rules and show the plan, and change nothing")
	detachFlag(cmd, &detach)
	return cmd
}

func checkOverrides(rules []string) error {
	for _, rule := range rules {
		switch rule {
		case "cooldown", "rpo", "all-down":
		case "residency", "healthy-target":
			return usageErrorf("the %s rule cannot be overridden; only cooldown, rpo and all-down can", rule)
		case "mode", "pause":
			return usageErrorf("the %s rule never blocks drctl failover; leave out --override %s", rule, rule)
		default:
			return usageErrorf("--override is %q; expected cooldown, rpo or all-down", rule)
		}
	}
	return nil
}

func describePlan(plan api.Run) string {
	text := fmt.Sprintf("failover of %s\n  from  %s\n  to    %s\n", render.Clean(string(plan.Service)), render.Place(plan.From), render.Place(plan.To))
	if plan.LossBound != nil {
		text += fmt.Sprintf("  loss  at most %s of writes\n", render.Duration(plan.LossBound.Std()))
	}
	return text
}
