//go:build linux

package main

import (
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/agent"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/server/rescue"
)

func recoverCommand() *cobra.Command {
	var from string
	cmd := onDir(&cobra.Command{
		Use:   "recover --dir DIR",
		Short: "Go on with this server alone, when a majority of the servers is gone for good",
		Long: `Make this stopped server the only one. It asks the agents for what it may have
missed, and has you type that every other server, and every node that does not
answer, is off. Run it as the owner of the directory.`,
		Example: "  sudo -u failoverd failoverd recover --dir /var/lib/failoverd/s2\n" +
			"  failoverd recover --dir nodes/s1 --from saved-state.json",
	}, func(cmd *cobra.Command, dir nodedir.Dir) error {
		if err := refuseRoot(dir.Path); err != nil {
			return err
		}
		return rescue.Recover(cmd.Context(), dir, from, rescue.Console{In: os.Stdin, Out: os.Stdout})
	})
	cmd.Flags().StringVar(&from, "from", "", "a `file` from drctl state save, to use in place of the server's own state")
	return cmd
}

// refuseRoot keeps root from leaving state that the directory's owner cannot read.
func refuseRoot(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if owner := info.Sys().(*syscall.Stat_t).Uid; os.Geteuid() == 0 && owner != 0 {
		return fmt.Errorf("%s is not root's, and its server could not read what root writes; nothing was changed\n"+
			"  run this as its owner, with: sudo -u '#%d'", dir, owner)
	}
	return nil
}

func promoteCommand() *cobra.Command {
	return onDir(&cobra.Command{
		Use:   "promote --dir DIR",
		Short: "Promote this standby, when the servers and the primary are all gone",
		Long: `Make this host's standby the primary with no server and no proof. You type that
the old primary is off. The servers accept the promotion when they are back.`,
		Example: "  failoverd promote --dir nodes/db2",
	}, func(cmd *cobra.Command, dir nodedir.Dir) error {
		return rescue.Promote(cmd.Context(), dir, rescue.Console{In: os.Stdin, Out: os.Stdout})
	})
}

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
