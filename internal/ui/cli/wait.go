package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// newsDelay allows for a member to notice a change, and for its word to travel.
const newsDelay = 300 * time.Millisecond

func waitCommand(a *console.Console) *cobra.Command {
	var state string
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "wait SERVICE --for STATE",
		Short: "Wait until a service is in a state",
		Long: `Wait until a service is in a state. It keeps trying while the cluster is
unreachable or still forming, and believes only a server that has a leader, and
only what the members have said since the wait began.`,
		Example: "  drctl wait orders --for protected --timeout 2m",
		Args:    console.ServiceArg(console.Required),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if !slices.Contains(model.ServiceStates, model.ServiceState(state)) {
				return console.UsageErrorf("--for is %q; expected one of %v", state, model.ServiceStates)
			}
			if timeout <= 0 {
				return console.UsageErrorf("--timeout is %s; expected more than 0s", timeout)
			}
			service, err := waitFor(cmd.Context(), client, console.ServiceOf(args), model.ServiceState(state), timeout)
			if err != nil {
				return err
			}
			return a.Done(service, "%s", render.Summary(service))
		}),
	}
	cmd.Flags().StringVar(&state, "for", string(model.Protected), fmt.Sprintf("the state, one of %v", model.ServiceStates))
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "how long to wait")
	return cmd
}

func waitFor(
	ctx context.Context, client *api.Client, name model.ServiceName, state model.ServiceState, timeout time.Duration,
) (summary.ServiceStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	// last is why the wait is not over yet.
	var last error
	for began := time.Now(); ; {
		waited := time.Since(began)
		status, err := client.Status(ctx)
		var service summary.ServiceStatus
		if err == nil && status.Stale {
			err = model.Errorf(model.CodeUnavailable, "the cluster has no leader, says %s", status.AnsweredBy)
		} else if err == nil {
			service, err = findService(status, name)
		}
		switch code := model.CodeOf(err); {
		case err == nil && service.State == state && (service.Age == 0 || waited >= service.Age.Std()+newsDelay):
			return service, nil
		case err == nil && service.State == state:
			last = model.Errorf(console.CodeTimeout, "%s was %s, but not every member has been heard from since the wait began",
				name, state)
		case err == nil:
			last = model.Errorf(console.CodeTimeout, "%s", render.Summary(service))
		case last != nil && !time.Now().Before(deadline):
			// The deadline cut this call short, which says nothing of the cluster.
		case code == model.CodeUnavailable, code == model.CodeNotFound && len(status.Services) == 0:
			last = err
		default:
			return service, err
		}
		if !watch.Sleep(ctx, console.PollInterval, nil) {
			return service, model.Errorf(model.CodeOf(last), "%s did not become %s within %s\n  %v", name, state, timeout, last)
		}
	}
}
