package cli

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/durable"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

func stateCommand(a *console.Console) *cobra.Command {
	const example = "  drctl state save boxoffice-state.json"
	cmd := &cobra.Command{Use: "state", Short: "Save the control plane's own state", Example: example}
	cmd.AddCommand(&cobra.Command{
		Use:   "save FILE",
		Short: "Write all that the servers agree on to a file",
		Long: `Write the topology, the epochs and the history to a file, which holds no secret.
If every server is lost, failoverd recover --from starts again from it. Save
after each drctl apply.`,
		Example: example,
		Args:    cobra.ExactArgs(1),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			snapshot, err := api.Do[json.RawMessage](cmd.Context(), client, api.RouteState, api.Empty{})
			if err != nil {
				return err
			}
			if err := durable.WriteFile(args[0], append(snapshot, '\n'), 0o600); err != nil {
				return err
			}
			return a.Done(map[string]string{"file": args[0]}, "saved the state to %s", args[0])
		}),
	})
	return cmd
}

func initDBCommand(a *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "initdb SERVICE",
		Short: "Start a service with an empty database, although it may have backups",
		Long: `A new service makes its database by itself, unless a repository has backups under
its name or cannot be read. This command has it make an empty one all the same.
The old backups stay, and drctl restore --into reads them with --system-id.

To bring the old data back instead, run drctl restore SERVICE --replace.`,
		Example: "  drctl initdb orders",
		Args:    console.ServiceArg(console.Required),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if err := a.Confirm(fmt.Sprintf("start %s with an empty database, and not from its backups", args[0])); err != nil {
				return err
			}
			place, err := api.Do[model.Placement](cmd.Context(), client, api.RouteInitDB.With(args[0]), api.Empty{})
			if err != nil {
				return err
			}
			return a.Done(place, "%s makes an empty database; see: drctl status %s", place.Node, args[0])
		}),
	}
}
