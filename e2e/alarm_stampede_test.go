//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const crowdRole = "crowd"

// stampede loses the home region, and lets a crowd at the new primary as soon as
// that has committed. A second standby keeps it under a lease, which it could lose.
func stampede(t *testing.T, clients, slots int) (cluster, string, vigil) {
	c := startForAlarms(t, lab.Options{RoundTrip: farApart, SecondStandby: true, Edit: func(l *lab.Lab, topology string) string {
		rule := fmt.Sprintf(`hba: ["hostssl %s %s %s scram-sha-256", `, tickets.Database, crowdRole, l.Network.Sources())
		return strings.Replace(withConnections(slots)(l, topology), "hba: [", rule, 1)
	}})
	c.sql(lab.DB1, fmt.Sprintf("create role %s login password '%[1]s' in role %s", crowdRole, tickets.Role))
	c.awaitStreaming(lab.DB2, lab.DB3)
	w := c.writeEverywhere()
	c.killRegion(lab.Home)
	primary := w.awaitAnyCommit(time.Now())
	w.stop()

	var served atomic.Int64
	var last atomic.Int64
	began := time.Now()
	v := c.keepVigil(primary, *alarmStep, func(ctx context.Context) {
		var crowd sync.WaitGroup
		for range clients {
			crowd.Go(func() {
				sold := sync.OnceFunc(func() { served.Add(1); last.Store(int64(time.Since(began))) })
				for ctx.Err() == nil {
					_ = c.buyTickets(ctx, sold) // A client that is refused tries again.
					watch.Sleep(ctx, time.Second, nil)
				}
			})
		}
		crowd.Wait()
	})
	if v.alarm == "" && served.Load() == 0 {
		t.Error("no client of the crowd was served")
	}
	return c, fmt.Sprintf("%d clients for %d connections (%d served, the last after %.1f s)",
		clients, slots, served.Load(), time.Duration(last.Load()).Seconds()), v
}

// buyTickets looks the database up, logs in with TLS and SCRAM, and commits once a second.
func (c cluster) buyTickets(ctx context.Context, sold func()) error {
	writer := c.Writer()
	target, err := writer.Locate(ctx)
	if err != nil {
		return err
	}
	settings, err := pgx.ParseConfig(fmt.Sprintf("postgres://%s:%[1]s@%s/%s?sslmode=require", crowdRole, target.Address, tickets.Database))
	if err != nil {
		return err
	}
	settings.DialFunc = writer.Dial
	conn, err := pgx.ConnectConfig(ctx, settings)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for {
		if _, err := conn.Exec(ctx, "insert into tickets.sales default values"); err != nil {
			return err
		}
		sold()
		watch.Sleep(ctx, time.Second, nil)
	}
}

func TestNoAlarmAtAStampede(t *testing.T) {
	for name, slots := range map[string]int{"room for all": 1100, "room for a tenth": 100} {
		t.Run(name, func(t *testing.T) {
			c, what, v := stampede(t, 1000, slots)
			c.requireCalm(what, v)
		})
	}
}

func TestAlarmLevelOfAStampede(t *testing.T) {
	for clients, calm := 2000, true; clients <= 4000 && calm; clients *= 2 {
		t.Run(fmt.Sprint(clients), func(t *testing.T) {
			calm = false
			_, what, v := stampede(t, clients, 1100)
			fmt.Printf("%s: %s\n", what, v)
			calm = v.alarm == ""
		})
	}
}
