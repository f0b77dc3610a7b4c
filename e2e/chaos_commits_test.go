//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// committers are clients of the proxy that record the answer to each COMMIT.
type committers struct {
	stop func()
	// failures counts the COMMITs that have been checked, by their SQLSTATE.
	failures map[string]int

	mu      sync.Mutex
	entries ledger.Entries
	// served is when each client last sent a COMMIT that succeeded.
	served [4]time.Time
}

func (c cluster) startCommitters() *committers {
	ctx, cancel := context.WithCancel(c.t.Context())
	var clients sync.WaitGroup
	p := &committers{failures: map[string]int{}, stop: func() { cancel(); clients.Wait() }}
	c.t.Cleanup(p.stop)
	for n := range p.served {
		clients.Go(func() {
			for watch.Sleep(ctx, 100*time.Millisecond, nil) {
				if conn, err := tickets.Connect(ctx, c.Dialer(lab.Outside), c.ProxyAddress(lab.ProxyPort), ""); err == nil {
					p.commitUntilError(ctx, n, conn)
					_ = conn.Close(ctx)
				}
			}
		})
	}
	return p
}

func (p *committers) commitUntilError(ctx context.Context, n int, conn *pgx.Conn) {
	for ctx.Err() == nil {
		entry := ledger.Entry{ID: ledger.ID(rand.Int64())}
		tx, err := conn.Begin(ctx)
		if err != nil {
			return
		} else if _, err := tx.Exec(ctx, "insert into ledger values ($1)", entry.ID); err != nil {
			return
		}
		// The clients rest here, so that most faults come just before a COMMIT or during one.
		time.Sleep(rand.N(100 * time.Millisecond))
		entry.Sent = time.Now()
		entry.Err = tx.Commit(ctx)
		entry.Answered = time.Now()
		p.mu.Lock()
		if p.entries = append(p.entries, entry); entry.Err == nil {
			p.served[n] = entry.Sent
		}
		p.mu.Unlock()
		if entry.Err != nil {
			return
		}
	}
}

// take waits for each client to commit again, so that no answer from the fault is still to come.
func (p *committers) take(c cluster) (taken ledger.Entries) {
	since := time.Now()
	c.await("every client of the proxy to commit", func(context.Context) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if n := slices.IndexFunc(p.served[:], since.After); n >= 0 {
			return fmt.Errorf("client %d last did at %s", n, p.served[n])
		}
		taken, p.entries = p.entries, nil
		return nil
	})
	return taken
}

// checkFailures requires that no COMMIT which was denied has its row.
func (p *committers) checkFailures(c cluster, entries ledger.Entries, rows ledger.Rows) map[string]int {
	failures := map[string]int{}
	for _, entry := range entries {
		if entry.Err == nil {
			continue
		}
		code := "no answer"
		if failure, ok := errors.AsType[*pgconn.PgError](entry.Err); ok {
			code = failure.Code
		}
		failures[code]++
		p.failures[code]++
		// 57P01 says that the session had ended before the COMMIT came.
		if rows[entry.ID] && (code == "40000" || code == "57P01") {
			c.t.Errorf("row %d is there, though its COMMIT got %v", entry.ID, entry.Err)
		}
	}
	return failures
}

func (p *committers) close(c cluster) string {
	yes, no, unknown := c.proxyEvents(metrics.CommitConfirmed), c.proxyEvents(metrics.CommitDenied), c.proxyEvents(metrics.CommitUnknown)
	p.stop()
	others := maps.Clone(p.failures)
	delete(others, "40000")
	delete(others, "08007")
	return fmt.Sprintf("through the proxy, %d COMMITs got 40000 and %d got 08007, with other failures %v; "+
		"of %d in flight at a loss it confirmed %d, denied %d and left %d unknown (%.1f%%)",
		p.failures["40000"], p.failures["08007"], others, yes+no+unknown, yes, no, unknown, 100*float64(unknown)/float64(max(1, yes+no+unknown)))
}
