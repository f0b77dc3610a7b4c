package tickets

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/lab/network"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const betweenPurchases = 10 * time.Millisecond

// Customer is an ordinary client. It has pgx's default settings and no time-outs, and connects again only after an error.
type Customer struct {
	mu        sync.Mutex
	purchases Purchases
}

// Purchase is one transaction, with the connecting that it needed.
type Purchase struct {
	Began, Ended time.Time
	Err          error
}

// Purchases are in the order in which they were made.
type Purchases []Purchase

// Start has the customer buy one ticket after another until stop is called.
func (c *Customer) Start(ctx context.Context, dial network.DialFunc, address netip.AddrPort) (stop func(), _ error) {
	// The last two are pgx's defaults, which the environment could otherwise change.
	settings, err := pgx.ParseConfig(fmt.Sprintf("host=%s port=%d user=%s dbname=%s sslmode=prefer target_session_attrs=any",
		address.Addr(), address.Port(), Role, Database))
	if err != nil {
		return nil, err
	}
	settings.DialFunc = dial
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for watch.Sleep(ctx, betweenPurchases, nil) {
			c.visit(ctx, settings)
		}
	})
	return func() { cancel(); running.Wait() }, nil
}

// visit buys over one connection, until the first error.
func (c *Customer) visit(ctx context.Context, settings *pgx.ConnConfig) {
	began := time.Now()
	conn, err := pgx.ConnectConfig(ctx, settings)
	if err != nil {
		c.record(began, err)
		return
	}
	defer conn.Close(ctx)
	for {
		err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, "insert into tickets.sales (sold) values ($1)", time.Now())
			return err
		})
		if c.record(began, err); err != nil || !watch.Sleep(ctx, betweenPurchases, nil) {
			return
		}
		began = time.Now()
	}
}

func (c *Customer) record(began time.Time, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.purchases = append(c.purchases, Purchase{began, time.Now(), err})
}

// Purchases returns those that have ended since a time.
func (c *Customer) Purchases(since time.Time) Purchases {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.purchases), func(p Purchase) bool { return p.Ended.Before(since) })
}

// CommitAfter returns the first that began after a time and committed.
func (all Purchases) CommitAfter(at time.Time) (Purchase, bool) {
	if i := slices.IndexFunc(all, func(p Purchase) bool { return p.Err == nil && p.Began.After(at) }); i >= 0 {
		return all[i], true
	}
	return Purchase{}, false
}

// Errors returns what went wrong.
func (all Purchases) Errors() (errs []error) {
	for _, p := range all {
		if p.Err != nil {
			errs = append(errs, p.Err)
		}
	}
	return errs
}

// Longest returns the time that the slowest one took.
func (all Purchases) Longest() (longest time.Duration) {
	for _, p := range all {
		longest = max(longest, p.Ended.Sub(p.Began))
	}
	return longest
}
