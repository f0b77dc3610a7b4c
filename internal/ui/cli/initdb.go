package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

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
			place, err := client.InitDB(cmd.Context(), console.ServiceOf(args))
			if err != nil {
				return err
			}
			fmt.Fprintf(a.Human(), "%s makes an empty database; see: drctl status %s\n", place.Node, args[0])
			return a.Emit(place)
		}),
	}
}
