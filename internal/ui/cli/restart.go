package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

func restartCommand(a *console.Console) *cobra.Command {
	var request model.RunRequest
	var detach bool
	cmd := &cobra.Command{
		Use:   "restart SERVICE",
		Short: "Restart PostgreSQL on every node, in a safe order",
		Long: `Restart the standbys one at a time and then the primary, for new parameters or
a new minor version. Writes stop while the primary restarts, and nothing fails
over. If a standby does not start again, the primary is not touched.`,
		Example: "  drctl restart orders",
		Args:    console.ServiceArg(console.Required),
		RunE: a.Online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			return a.StartRun(cmd.Context(), client, "restart "+args[0], &request, detach, func(ctx context.Context) (summary.Run, error) {
				return client.Restart(ctx, console.ServiceOf(args), request)
			})
		}),
	}
	console.RunFlags(cmd, &request, &detach)
	return cmd
}
