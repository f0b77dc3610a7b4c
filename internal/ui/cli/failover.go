package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

func failoverCommand(a *console.Console) *cobra.Command {
	var request model.FailoverRequest
	var detach bool
	var region model.RegionName
	cmd := &cobra.Command{
		Use:   "failover {SERVICE | --region REGION}",
		Short: "Move a service out of its region",
		Long: `Move a service out of a region that may not be able to cooperate. It checks the
safety rules, shows the plan, asks, and follows the run to its end. No standby
is promoted until the old primary provably takes no more writes.

These safety rules can be overridden:

  cooldown  the service failed over a short while ago
  rpo       more writes could be lost than the RPO allows
  all-down  every region looks down, so the probes may be at fault

The rules residency and healthy-target cannot. Manual mode and a pause never
block this command.

--assume-fenced stands in for the service's fencers, and is recorded. It never
skips the proof that a lease has ended. A managed database has no lease, nor has
a primary whose agent was stopped during a pause, so there a wrong word makes
two primaries.`,
		Example: `  drctl failover orders
  drctl failover orders --to fortaleza --reason "fire in the data centre"
  drctl failover orders --accept-data-loss --override cooldown --yes
  drctl failover --region sao-paulo --dry-run`,
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if err := checkOverrides(request.Override); err != nil {
				return err
			}
			request.AcceptDataLoss = request.AcceptDataLoss || slices.Contains(request.Override, model.RuleRPO)
			if region != "" {
				return evacuate(a, cmd.Context(), client, region, api.EvacuateRequest{FailoverRequest: request}, detach)
			}
			return a.StartRun(cmd.Context(), client, "fail over "+args[0], &request.RunRequest, detach,
				sender(client, api.RouteFailover.With(args[0]), &request))
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&request.To, "to", "", "the region or node to move to (default: the eligible standby with the most WAL)")
	flags.BoolVar(&request.AcceptDataLoss, "accept-data-loss", false, "go ahead even if more could be lost than the RPO allows")
	flags.BoolVar(&request.AssumeFenced, "assume-fenced", false, "give your word that the old primary takes no more writes")
	flags.StringSliceVar(&request.Override, "override", nil, "go ahead despite a safety `rule`: cooldown, rpo or all-down; may be repeated")
	console.RunFlags(cmd, &request.RunRequest, &detach)
	moveFlags(cmd, &request.RunRequest, &region)
	return cmd
}

func checkOverrides(rules []string) error {
	for _, rule := range rules {
		switch rule {
		case model.RuleCooldown, model.RuleRPO, model.RuleAllDown:
		case model.RuleResidency, model.RuleHealthyTarget, model.RuleHealthyPrimary:
			return console.UsageErrorf("the %s rule cannot be overridden; only cooldown, rpo and all-down can", rule)
		case model.RuleFencers:
			return console.UsageErrorf("only --assume-fenced stands in for the fencers")
		case model.RuleMode, model.RulePause:
			return console.UsageErrorf("the %s rule never blocks drctl failover; leave out --override %s", rule, rule)
		default:
			return console.UsageErrorf("--override is %q; expected cooldown, rpo or all-down", rule)
		}
	}
	return nil
}

// moveFlags are those of a failover and a switchover, which move a service or all of a region's.
func moveFlags(cmd *cobra.Command, request *model.RunRequest, region *model.RegionName) {
	cmd.Flags().StringVar((*string)(region), "region", "",
		"in place of a service, move all that are in this `region`, in the order of depends_on")
	cmd.Flags().StringVar((*string)(&request.Runbook), "runbook", "", "use this `runbook` in place of the service's own")
	cmd.MarkFlagsMutuallyExclusive("region", "runbook")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case !cmd.Flags().Changed("region"):
			return console.ServiceArg(console.Required)(cmd, args)
		case len(args) > 0:
			return errors.New("expected a service or --region, not both")
		}
		return console.NameArg("region")(cmd, []string{string(*region)})
	}
}

func evacuate(
	a *console.Console, ctx context.Context, client *api.Client, region model.RegionName, request api.EvacuateRequest, detach bool,
) error {
	return a.StartRun(ctx, client, "evacuate "+string(region), &request.RunRequest, detach,
		sender(client, api.RouteEvacuate.With(string(region)), &request))
}
