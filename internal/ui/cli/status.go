package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func statusCommand(a *console.Console) *cobra.Command {
	var watching bool
	cmd := &cobra.Command{
		Use:   "status [SERVICE]",
		Short: "Show what is true now, and why",
		Long: `Show the servers, and each service's state with the reason for it:

  starting      its database is being set up, or restarted
  protected     a failover would work now
  degraded      it is serving, but a failover would not work
  failing-over  a run is moving it
  blocked       it should fail over, and a safety rule refuses
  paused        automation is off
  down          it is not serving

Below a service are its proxies, with their running copies and their clients.

--watch redraws a terminal twice a second. Elsewhere it prints the status again
when more than a lag, a position or a count of clients has changed, with --json
on one line. It says so while no server answers, and keeps trying.`,
		Example: `  drctl status
  drctl status --watch
  drctl status orders --json`,
		Args: console.ServiceArg(console.Optional),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			ask := func(ctx context.Context) (api.Status, error) { return statusOf(ctx, client, console.ServiceOf(args)) }
			if watching {
				return watchStatus(a, cmd.Context(), ask)
			}
			status, err := ask(cmd.Context())
			if err != nil {
				return err
			}
			render.Status(a.Human(), status)
			return a.Emit(status)
		}),
	}
	cmd.Flags().BoolVarP(&watching, "watch", "w", false, "keep showing it, until interrupted")
	return cmd
}

// statusOf leaves out the other services and their proxies, if one is named.
func statusOf(ctx context.Context, client *api.Client, name model.ServiceName) (api.Status, error) {
	status, err := client.Status(ctx)
	status.Services = console.OrEmpty(status.Services)
	if err != nil || name == "" {
		return status, err
	}
	service, err := findService(status, name)
	status.Services, status.Proxies = []summary.ServiceStatus{service}, render.ProxiesOf(status.Proxies, name)
	return status, err
}

func findService(status api.Status, name model.ServiceName) (summary.ServiceStatus, error) {
	var names []string
	for _, service := range status.Services {
		if service.Name == name {
			return service, nil
		}
		names = append(names, string(service.Name))
	}
	switch {
	case status.Stale:
		return summary.ServiceStatus{}, model.Errorf(model.CodeUnavailable, "the cluster has no leader, and %s knows of no service %q",
			status.AnsweredBy, name)
	case len(names) == 0:
		return summary.ServiceStatus{}, model.Errorf(model.CodeNotFound, "there is no service %q: the cluster has none until drctl apply",
			name)
	}
	return summary.ServiceStatus{}, model.Errorf(model.CodeNotFound, "there is no service %q; the cluster has: %s",
		name, strings.Join(names, ", "))
}

func serviceStatus(ctx context.Context, client *api.Client, name model.ServiceName) (summary.ServiceStatus, error) {
	status, err := client.Status(ctx)
	if err != nil {
		return summary.ServiceStatus{}, err
	}
	return findService(status, name)
}
