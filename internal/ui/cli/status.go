package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/ui/render"
)

func (a *app) statusCommand() *cobra.Command {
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

--watch redraws a terminal twice a second. Elsewhere it prints the status again
when more than a lag or a position has changed, with --json on one line. It says
so while no server answers, and keeps trying.`,
		Example: `  drctl status
  drctl status --watch
  drctl status orders --json`,
		Args: serviceArg(optional),
		RunE: a.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			ask := func(ctx context.Context) (api.Status, error) { return statusOf(ctx, client, serviceOf(args)) }
			if watching {
				return a.watchStatus(cmd.Context(), ask)
			}
			status, err := ask(cmd.Context())
			if err != nil {
				return err
			}
			render.Status(a.human(), status)
			return a.emit(status)
		}),
	}
	cmd.Flags().BoolVarP(&watching, "watch", "w", false, "keep showing it, until interrupted")
	return cmd
}

// statusOf leaves out the other services, if one is named.
func statusOf(ctx context.Context, client *api.Client, name model.ServiceName) (api.Status, error) {
	status, err := client.Status(ctx)
	status.Services = orEmpty(status.Services)
	if err != nil || name == "" {
		return status, err
	}
	service, err := findService(status, name)
	status.Services = []model.ServiceStatus{service}
	return status, err
}

func findService(status api.Status, name model.ServiceName) (model.ServiceStatus, error) {
	var names []string
	for _, service := range status.Services {
		if service.Name == name {
			return service, nil
		}
		names = append(names, string(service.Name))
	}
	switch {
	case status.Stale:
		return model.ServiceStatus{}, model.Errorf(model.CodeUnavailable, "the cluster has no leader, and %s knows of no service %q", status.AnsweredBy, name)
	case len(names) == 0:
		return model.ServiceStatus{}, model.Errorf(model.CodeNotFound, "there is no service %q: the cluster has none until drctl apply", name)
	}
	return model.ServiceStatus{}, model.Errorf(model.CodeNotFound, "there is no service %q; the cluster has: %s", name, strings.Join(names, ", "))
}

type need bool

const (
	required need = true
	optional need = false
)

// serviceArg accepts the name of one service. An empty name is refused, since
// an unset variable in a script would otherwise mean every service.
func serviceArg(n need) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 && n == required:
			return errors.New("expected the name of a service")
		case len(args) > 1:
			return fmt.Errorf("expected one service, got %q", args)
		case len(args) == 1 && !model.IsName(args[0]):
			return fmt.Errorf("%.80q is not the name of a service", args[0])
		}
		return nil
	}
}

func serviceOf(args []string) model.ServiceName {
	if len(args) == 0 {
		return ""
	}
	return model.ServiceName(args[0])
}
