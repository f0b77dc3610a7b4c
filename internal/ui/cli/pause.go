package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.switchAutomation(true, &cobra.Command{
		Use:   "pause [SERVICE]",
		Short: "Stop automatic failover, for one service or for all",
		Long: `Stop automatic failover, for one service or for all. drctl failover still works.
An agent leaves PostgreSQL stopped if you stop it cleanly during the pause.

The write lease stays in force: a primary that reaches neither a majority of
the servers nor all its standbys still stops. But if the primary's agent is
stopped during the pause, PostgreSQL runs on with no lease, and until the agent
is back a failover needs --assume-fenced.`,
		Example: `  drctl pause orders --reason "network maintenance"
  drctl pause --yes`,
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.switchAutomation(false, &cobra.Command{
		Use:   "resume [SERVICE]",
		Short: "Undo a pause",
		Long:  "Undo a pause of one service, or the pause of all. A service whose region is\ndown may fail over at once.",
		Example: `  drctl resume orders
  drctl resume --yes
  drctl resume --region sao-paulo`,
	})
}

func (a *app) switchAutomation(paused bool, cmd *cobra.Command) *cobra.Command {
	request := api.PauseRequest{Paused: paused}
	cmd.Args = serviceArg(optional)
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record")
	if !paused {
		cmd.Flags().StringVar((*string)(&request.Region), "region", "", "only give an evacuated `region` its share of the weighted records again")
	}
	cmd.RunE = a.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
		request.Service = serviceOf(args)
		scope := "automation for " + cmp.Or(string(request.Service), "every service")
		if cmd.Flags().Changed("region") {
			if scope = "traffic to " + string(request.Region); !model.IsName(string(request.Region)) {
				return usageErrorf("%.80q is not the name of a region", request.Region)
			}
		}
		if err := a.confirm(cmd.Name() + " " + scope); err != nil {
			return err
		}
		if err := client.Pause(cmd.Context(), request); err != nil {
			return err
		}
		fmt.Fprintf(a.human(), "%sd %s\n", cmd.Name(), scope)
		if !paused && request.Region == "" {
			// The resume has happened, whether or not the status can be had.
			if status, err := client.Status(cmd.Context()); err == nil {
				a.warn(remainingPauses(status, request))
			}
		}
		return a.emit(request)
	})
	return cmd
}

// remainingPauses keeps anybody from believing that automation is back when
// the other kind of pause still holds.
func remainingPauses(status api.Status, resumed api.PauseRequest) []string {
	if resumed.Service != "" {
		if status.Paused {
			return []string{"the whole cluster is still paused; to end that: drctl resume"}
		}
		return nil
	}
	var warnings []string
	for _, service := range status.Services {
		if service.Paused {
			warnings = append(warnings, fmt.Sprintf("%s has a pause of its own; to end that: drctl resume %s", service.Name, service.Name))
		}
	}
	return warnings
}
