//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// lowestTimeouts are the lowest that Patroni documents.
const lowestTimeouts = "ttl: 20, loop_wait: 1, retry_timeout: 3"

var (
	tunedPatroni = contender{name: "Patroni, tuned", manager: patroni{lowestTimeouts}}
	// It fails over at a crash, where the others restart PostgreSQL in place.
	eagerPatroni = contender{name: "Patroni, no restart", manager: patroni{lowestTimeouts + ", primary_start_timeout: 0"}}
	// A primary that is cut off must stop before the monitor has given it up and waited for it.
	tunedAutoFailover = contender{name: "pg_auto_failover, tuned", manager: autoFailover{
		partitionSeconds: 3,
		monitor: []string{"health_check_period = 500", "health_check_timeout = 1000", "health_check_max_retries = 1", "health_check_retry_delay = 100",
			"node_considered_unhealthy_timeout = 3000", "primary_demote_timeout = 3000", "startup_grace_period = 1000"},
	}}
	peers = []contender{
		{name: "Patroni, default", manager: patroni{}}, tunedPatroni,
		{name: "pg_auto_failover, default", manager: autoFailover{}}, tunedAutoFailover,
	}
)

// peerParameters are those of the lab's own databases.
var peerParameters = map[string]string{"shared_buffers": "16MB", "max_connections": "50", "dynamic_shared_memory_type": "mmap"}

// askingWriter gives a peer the quickest client that it could have. That asks both
// nodes every 10 ms whether they take writes, and so waits for no proxy, record or dead host.
func askingWriter(c cluster) *ledger.Writer {
	var latest atomic.Pointer[ledger.Target]
	var asking sync.WaitGroup
	c.t.Cleanup(asking.Wait)
	ctx, dial := c.t.Context(), c.Dialer(lab.Outside)
	for _, node := range c.Of(lab.Agent) {
		target := &ledger.Target{Node: node.Name, Address: c.Address(node, lab.PostgresPort)}
		asking.Go(func() {
			for watch.Sleep(ctx, 20*time.Millisecond, nil) {
				conn, err := tickets.Connect(ctx, dial, target.Address, "")
				if err != nil {
					continue
				}
				for readOnly := ""; err == nil; watch.Sleep(ctx, 10*time.Millisecond, nil) {
					if err = conn.QueryRow(ctx, "show transaction_read_only").Scan(&readOnly); err == nil && readOnly == "off" {
						latest.Store(target)
					}
				}
				_ = conn.Close(ctx)
			}
		})
	}
	return &ledger.Writer{Dial: dial, Locate: func(context.Context) (ledger.Target, error) {
		if target := latest.Load(); target != nil {
			return *target, nil
		}
		return ledger.Target{}, errors.New("no node has taken writes yet")
	}}
}

// startPeer runs a peer under a reaper of orphans. A container's init can leave a dead
// postmaster as a zombie for seconds, in which Patroni takes it for alive.
func (c cluster) startPeer(m lab.Member, command ...string) error {
	return c.StartProgram(m, "tini", append([]string{"-s", "--"}, command...)...)
}

// psql runs statements on a member's PostgreSQL, over TCP.
func (c cluster) psql(ctx context.Context, m lab.Member, user, database string, statements ...string) (string, error) {
	args := []string{"--no-psqlrc", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1",
		"--host", c.IP(m).String(), "--port", strconv.Itoa(lab.PostgresPort), "--username", user, "--dbname", database}
	for _, statement := range statements {
		args = append(args, "--command", statement)
	}
	return c.RunPostgresTool(ctx, m, "psql", args...)
}

// gently is [lab.Await] for a check that costs enough to slow what it waits for.
func gently(ctx context.Context, what string, check func(context.Context) error) error {
	return lab.Await(ctx, benchPatience, what, func(ctx context.Context) error {
		err := check(ctx)
		if err != nil {
			watch.Sleep(ctx, 500*time.Millisecond, nil)
		}
		return err
	})
}

func answers(want string) func(string, error) error {
	return func(got string, err error) error {
		if err != nil {
			return err
		}
		return lab.Unless(got == want, fmt.Sprintf("the answer is %q", got))
	}
}

// awaitTables waits for both nodes to have the application's tables.
func (c cluster) awaitTables(ctx context.Context) error {
	return gently(ctx, "the standby to have the tables", func(ctx context.Context) error {
		_, err := c.Rows(ctx, lab.DB2)
		return err
	})
}
