//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// autoFailover runs pg_auto_failover's monitor in the witness region, where no
// fault reaches it, and a keeper in place of each agent.
type autoFailover struct {
	// monitor holds settings of the monitor, without their prefix.
	monitor []string
	// partitionSeconds is how long a primary that is cut off goes on, or zero for the default.
	partitionSeconds int
}

func (autoFailover) writer(c cluster) *ledger.Writer { return askingWriter(c) }

func (a autoFailover) boot(ctx context.Context, c cluster) error {
	// The lab does not expect a database on a server's host, and would leave its shared memory behind.
	c.t.Cleanup(func() { must.Do(c.t, c.Kill(lab.S3.Part(lab.Server), lab.S3.Part(lab.Postgres))) })
	var settings []string
	for _, setting := range a.monitor {
		settings = append(settings, "pgautofailover."+setting)
	}
	if err := a.create(ctx, c, lab.S3, settings, "monitor"); err != nil {
		return err
	}
	settings = nil
	for name, value := range peerParameters {
		settings = append(settings, name+" = "+value)
	}
	monitor := fmt.Sprintf("postgres://autoctl_node@%s/pg_auto_failover", c.Address(lab.S3, lab.PostgresPort))
	if err := a.create(ctx, c, lab.DB1, settings, "postgres", "--name", string(lab.DB1.Name), "--monitor", monitor); err != nil {
		return err
	}
	if _, err := c.psql(ctx, lab.DB1, autoFailoverSuperuser, tickets.Database, tickets.Schema); err != nil {
		return err
	}
	if err := a.create(ctx, c, lab.DB2, nil, "postgres", "--name", string(lab.DB2.Name), "--monitor", monitor); err != nil {
		return err
	}
	return c.awaitTables(ctx)
}

// autoFailoverSuperuser is named after the lab's account.
const autoFailoverSuperuser = "nobody"

// create sets a member up, adds to its configuration, and runs it.
func (a autoFailover) create(ctx context.Context, c cluster, m lab.Member, settings []string, args ...string) error {
	// Its sockets and pid files would otherwise be in directories that all labs share.
	own := filepath.Join(c.ScratchDir(), string(m.Name))
	command := func(args ...string) []string {
		return slices.Concat([]string{"XDG_RUNTIME_DIR=" + own, "PG_REGRESS_SOCK_DIR=" + own, "PGHOST=" + own, "pg_autoctl"}, args, []string{"--pgdata", c.DataDir(m)})
	}
	if err := errors.Join(os.Mkdir(own, 0o755), c.HandOver(own)); err != nil {
		return err
	}
	// Without a host name it looks for a route to the outside.
	if err := c.RunProgram(ctx, m, "env", command(slices.Concat([]string{"create"}, args, []string{"--hostname", c.IP(m).String(),
		"--pgport", strconv.Itoa(lab.PostgresPort), "--pgctl", filepath.Join(c.Postgres, "pg_ctl"), "--auth", "trust", "--no-ssl"})...)...); err != nil {
		return err
	}
	if m != lab.S3 && a.partitionSeconds > 0 {
		if err := c.RunProgram(ctx, m, "env", command("config", "set", "timeout.network_partition_timeout", strconv.Itoa(a.partitionSeconds))...); err != nil {
			return err
		}
	}
	if err := errors.Join(
		appendLines(filepath.Join(c.DataDir(m), "postgresql.auto.conf"), settings...),
		appendLines(filepath.Join(c.DataDir(m), "pg_hba.conf"), fmt.Sprintf("host all,replication all %s trust", c.Network.Sources())),
		c.startPeer(m, append([]string{"env"}, command("run")...)...)); err != nil {
		return err
	}
	return gently(ctx, string(m.Name)+" to run", func(ctx context.Context) error {
		return answers("1")(c.psql(ctx, m, autoFailoverSuperuser, tickets.Database, "select 1"))
	})
}

func appendLines(file string, lines ...string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	for _, line := range lines {
		content = fmt.Appendln(content, line)
	}
	return os.WriteFile(file, content, 0o600)
}

func (autoFailover) ready(ctx context.Context, c cluster, _, _ lab.Member) error {
	return gently(ctx, "pg_auto_failover's standby", func(ctx context.Context) error {
		return answers("2")(c.psql(ctx, lab.S3, autoFailoverSuperuser, "pg_auto_failover",
			"select count(*) from pgautofailover.node where reportedstate = goalstate and goalstate in ('primary', 'secondary') and health = 1"))
	})
}

func (autoFailover) switchOver(ctx context.Context, c cluster, _, _ lab.Member) error {
	_, err := c.psql(ctx, lab.S3, autoFailoverSuperuser, "pg_auto_failover", "select pgautofailover.perform_failover()")
	return err
}
