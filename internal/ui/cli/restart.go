package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

func (a *app) restartCommand() *cobra.Command {
	var request model.RunRequest
	var detach bool
	cmd := &cobra.Command{
		Use:   "restart SERVICE",
		Short: "Restart PostgreSQL on every node, in a safe order",
		Long: `Restart the standbys one at a time and then the primary, for new parameters or
a new minor version. Writes stop while the primary restarts, and nothing fails
over. If a standby does not start again, the primary is not touched.`,
		Example: "  drctl restart orders",
		Args:    serviceArg(required),
		RunE: a.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			return a.startRun(cmd.Context(), client, "restart "+args[0], &request, detach, func(ctx context.Context) (model.Run, error) {
				return client.Restart(ctx, serviceOf(args), request)
			})
		}),
	}
	runFlags(cmd, &request, &detach)
	return cmd
}
