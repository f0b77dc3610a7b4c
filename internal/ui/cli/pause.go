package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

func pauseCommand(a *console.Console) *cobra.Command {
	return switchAutomation(a, true, &cobra.Command{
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

func resumeCommand(a *console.Console) *cobra.Command {
	return switchAutomation(a, false, &cobra.Command{
		Use:   "resume [SERVICE]",
		Short: "Undo a pause",
		Long:  "Undo a pause of one service, or the pause of all. A service whose region is\ndown may fail over at once.",
		Example: `  drctl resume orders
  drctl resume --yes
  drctl resume --region sao-paulo`,
	})
}

func switchAutomation(a *console.Console, paused bool, cmd *cobra.Command) *cobra.Command {
	request := api.PauseRequest{Paused: paused}
	cmd.Args = console.ServiceArg(console.Optional)
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record")
	if !paused {
		cmd.Flags().StringVar((*string)(&request.Region), "region", "",
			"only give an evacuated `region` its share of the weighted records again")
	}
	cmd.RunE = a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
		request.Service = console.ServiceOf(args)
		scope := "automation for " + cmp.Or(string(request.Service), "every service")
		if cmd.Flags().Changed("region") {
			if scope = "traffic to " + string(request.Region); !model.IsName(string(request.Region)) {
				return console.UsageErrorf("%.80q is not the name of a region", request.Region)
			}
		}
		if err := a.Confirm(cmd.Name() + " " + scope); err != nil {
			return err
		}
		if err := client.Pause(cmd.Context(), request); err != nil {
			return err
		}
		fmt.Fprintf(a.Human(), "%sd %s\n", cmd.Name(), scope)
		if !paused && request.Region == "" {
			// The resume has happened, whether or not the status can be had.
			if status, err := client.Status(cmd.Context()); err == nil {
				a.Warn(remainingPauses(status, request))
			}
		}
		return a.Emit(request)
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
