package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/cli/render"
)

func runFlags(cmd *cobra.Command, request *api.RunRequest, detach *bool) {
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "check the safety rules and show the plan, and change nothing")
	detachFlag(cmd, detach)
}

// agree shows the plan of a request, which send makes, and asks whether to go
// ahead. It then leaves the request ready to be sent in earnest.
func (a *app) agree(ctx context.Context, action string, request *api.RunRequest, send func(context.Context) (api.Run, error)) (goAhead bool, err error) {
	dryRun := request.DryRun
	request.DryRun = true
	plan, err := send(ctx)
	if err != nil {
		return false, err
	}
	if dryRun {
		fmt.Fprint(a.human(), describePlan(plan), "dry run: nothing was changed\n")
		return false, a.emit(plan)
	}
	fmt.Fprint(a.preview(), describePlan(plan))
	// The service may fail over by itself while a person thinks, and must not then move again.
	request.DryRun, request.IfEpoch = false, plan.Epoch
	err = a.confirm(action)
	return err == nil, err
}

// startRun starts and follows the run that a person has agreed to.
func (a *app) startRun(ctx context.Context, client *api.Client, action string, request *api.RunRequest, detach bool, send func(context.Context) (api.Run, error)) error {
	if goAhead, err := a.agree(ctx, action, request, send); !goAhead {
		return err
	}
	run, err := send(ctx)
	if err != nil {
		return err
	}
	return a.follow(ctx, client, run, detach)
}

func describePlan(plan api.Run) string {
	text := fmt.Sprintf("%s of %s\n  from  %s\n  to    %s\n", cmp.Or(plan.Runbook, "failover"), plan.Service, render.Place(plan.From), render.Place(plan.To))
	if plan.From == plan.To {
		text = fmt.Sprintf("%s of %s on %s\n", plan.Runbook, plan.Service, render.Place(plan.To))
	}
	if plan.LossBound != nil && *plan.LossBound == 0 {
		text += "  loss  none\n"
	} else if plan.LossBound != nil {
		text += fmt.Sprintf("  loss  at most %s of writes\n", render.Duration(plan.LossBound.Std()))
	}
	for _, warning := range plan.Warnings {
		text += "  warning: " + warning + "\n"
	}
	return render.CleanLines(text)
}
