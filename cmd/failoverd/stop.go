//go:build linux

package main

import (
	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/agent"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
)

func stopPostgresCommand() *cobra.Command {
	return onDir(&cobra.Command{
		Use:   "stop-postgres --dir DIR",
		Short: "Stop the PostgreSQL that a stopped agent has left running",
		Long: `Shut this node's PostgreSQL down cleanly, and wait until it has gone. A primary
is first switched over, if a standby is ready and failovers are automatic. The
command refuses while the agent runs, and leaves a released database alone.
Under systemd, use systemctl stop failoverd-postgres@NAME, which stops both.`,
		Example: "  failoverd stop-postgres --dir nodes/db1",
	}, func(cmd *cobra.Command, dir nodedir.Dir) error { return agent.StopPostgres(cmd.Context(), dir) })
}
