package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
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
			snapshot, err := client.State(cmd.Context())
			if err != nil {
				return err
			}
			if err := durable.WriteFile(args[0], append(snapshot, '\n'), 0o600); err != nil {
				return err
			}
			fmt.Fprintf(a.Human(), "saved the state to %s\n", args[0])
			return a.Emit(map[string]string{"file": args[0]})
		}),
	})
	return cmd
}
