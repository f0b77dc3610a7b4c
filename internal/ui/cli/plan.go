package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func runFlags(cmd *cobra.Command, request *model.RunRequest, detach *bool) {
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "show the steps, the safety rules' answers and the expected time, and change nothing")
	detachFlag(cmd, detach)
}

// agree shows the plan of a request, which send makes, and asks whether to go
// ahead. It then leaves the request ready to be sent in earnest.
func (a *app) agree(ctx context.Context, action string, request *model.RunRequest, send func(context.Context) (model.Run, error)) (goAhead bool, err error) {
	dryRun := request.DryRun
	request.DryRun = true
	plan, err := send(ctx)
	if refusal, ok := errors.AsType[*model.Error](err); ok && refusal.Refusal != nil && !dryRun {
		refusal.Refusal.Answers = nil
	}
	if err != nil {
		return false, err
	}
	if dryRun {
		render.Plan(a.human(), plan, true)
		fmt.Fprintln(a.human(), "dry run: nothing was changed")
		return false, a.emit(plan)
	}
	render.Plan(a.preview(), plan, false)
	// The service may fail over by itself while a person thinks, and must not then move again.
	request.DryRun, request.IfEpoch = false, plan.Epoch
	err = a.confirm(action)
	return err == nil, err
}

// startRun starts and follows the run that a person has agreed to.
func (a *app) startRun(ctx context.Context, client *api.Client, action string, request *model.RunRequest, detach bool, send func(context.Context) (model.Run, error)) error {
	if goAhead, err := a.agree(ctx, action, request, send); !goAhead {
		return err
	}
	run, err := send(ctx)
	if err != nil {
		return err
	}
	return a.follow(ctx, client, run, detach)
}

// moveFlags are those of a failover and a switchover, which move a service or all of a region's.
func moveFlags(cmd *cobra.Command, request *model.RunRequest, region *model.RegionName) {
	cmd.Flags().StringVar((*string)(region), "region", "", "in place of a service, move all that are in this `region`, in the order of depends_on")
	cmd.Flags().StringVar((*string)(&request.Runbook), "runbook", "", "use this `runbook` in place of the service's own")
	cmd.MarkFlagsMutuallyExclusive("region", "runbook")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case !cmd.Flags().Changed("region"):
			return serviceArg(required)(cmd, args)
		case len(args) > 0:
			return errors.New("expected a service or --region, not both")
		}
		return nameArg("region")(cmd, []string{string(*region)})
	}
}

func (a *app) evacuate(ctx context.Context, client *api.Client, region model.RegionName, request api.EvacuateRequest, detach bool) error {
	return a.startRun(ctx, client, "evacuate "+string(region), &request.RunRequest, detach, func(ctx context.Context) (model.Run, error) {
		return client.Evacuate(ctx, region, request)
	})
}
