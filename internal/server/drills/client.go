package drills

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/platform/distance"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// pace is the pause between attempts, and so the resolution of what is measured.
	pace = 50 * time.Millisecond
	// patience is how long a write or a probe may take, unless the service says that more is not yet slow.
	patience = time.Second
)

// Client uses a service as an application would: it finds it through DNS, keeps
// each answer for its TTL, commits rows, and asks the probes of the region that it is sent to.
// With a Proxy it finds the database there instead.
type Client struct {
	Run     model.RunID
	Service model.Service
	// Lookup asks where a name points. Named says where the service is, for one with no record.
	Lookup func(ctx context.Context, name model.DomainName) (model.Host, error)
	Named  func() model.Placement
	// Login says how to log in to a node, and Probe checks a region's application.
	Login func(model.MemberName) pgsession.Target
	Probe func(context.Context, model.RegionName) error
	Proxy *Proxy

	answers map[model.DomainName]answer
	conn    *pgx.Conn
	writes  int64
	// confirmed is set once the proxy is known to lead to the service.
	confirmed bool

	mu    sync.Mutex
	tally *tally
}

type answer struct {
	host    model.Host
	expires time.Time
}

// Start begins the attempts. They go on until ctx ends or stop is called, which waits for that.
func (c *Client) Start(ctx context.Context) (stop func()) {
	c.tally, c.answers = newTally(time.Now()), map[model.DomainName]answer{}
	ctx, cancel := context.WithCancel(ctx)
	attempt := c.attempt
	if c.Proxy != nil {
		attempt = c.attemptThroughProxy
	}
	var running sync.WaitGroup
	running.Go(func() {
		defer c.disconnect()
		for ctx.Err() == nil {
			if err := attempt(ctx); ctx.Err() == nil {
				c.mu.Lock()
				c.tally.add(time.Now(), err)
				c.mu.Unlock()
			}
			watch.Sleep(ctx, pace, nil)
		}
	})
	return func() { cancel(); running.Wait() }
}

// Measured returns what it has seen so far.
func (c *Client) Measured() model.Measured {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tally.measured(time.Now())
}

// Count, once the attempts have stopped, finds out which writes were lost, and removes the rest.
func (c *Client) Count(ctx context.Context) (model.Measured, error) {
	ended := time.Now()
	if c.Service.Database == nil {
		return c.tally.measured(ended), nil
	}
	defer c.disconnect()
	clear(c.answers)
	if err := c.connect(ctx); err != nil {
		return model.Measured{}, err
	}
	rows, _ := c.conn.Query(ctx, `select write from failoverd.drill where run = $1`, int64(c.Run))
	present, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return model.Measured{}, err
	}
	_, _ = c.conn.Exec(ctx, `delete from failoverd.drill`) // The next drill does it otherwise.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tally.lose(present)
	return c.tally.measured(ended), nil
}

// inTime gives a write or a probe its own limit, since the round trips of one say nothing of the other.
func (c *Client) inTime(ctx context.Context, do func(context.Context) error) error {
	limit := max(patience, c.Service.Failover.SlowAfter.Std())
	if c.Proxy != nil {
		limit += c.Proxy.Hold // A probe may be held too, in the application's own session.
	}
	ctx, cancel := distance.WithTimeout(ctx, limit)
	defer cancel()
	err := do(ctx)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("no answer within %s", limit)
	}
	return err
}

func (c *Client) attempt(ctx context.Context) error {
	if c.Service.Database != nil {
		if err := c.inTime(ctx, c.write); err != nil {
			c.disconnect()
			return err
		}
	}
	if len(c.Service.Probes) == 0 {
		return nil
	}
	return c.inTime(ctx, c.probe)
}

func (c *Client) probe(ctx context.Context) error {
	region := c.Named().Region
	if at := slices.IndexFunc(c.Service.Records, func(r model.DNSRecord) bool { return !r.Primary }); at >= 0 {
		host, err := c.resolve(ctx, c.Service.Records[at])
		if err != nil {
			return err
		}
		region = whose(c.Service.Records[at].Targets, region, func(target model.Host) bool { return target == host })
	}
	return c.Probe(ctx, region)
}

// whose finds the key of a value that matches. Where several may, it prefers one.
func whose[K comparable, V any](all map[K]V, preferred K, matches func(V) bool) K {
	if value, ok := all[preferred]; ok && matches(value) {
		return preferred
	}
	for key, value := range all {
		if matches(value) {
			return key
		}
	}
	return *new(K)
}

func (c *Client) resolve(ctx context.Context, record model.DNSRecord) (model.Host, error) {
	if known := c.answers[record.Name]; time.Now().Before(known.expires) {
		return known.host, nil
	}
	host, err := c.Lookup(ctx, record.Name)
	if err == nil {
		c.answers[record.Name] = answer{host, time.Now().Add(record.TTL.Std())}
	}
	return host, err
}

func (c *Client) write(ctx context.Context) error {
	if err := c.connect(ctx); err != nil {
		return err
	}
	c.writes++
	if _, err := c.conn.Exec(ctx, `insert into failoverd.drill values ($1, $2)`, int64(c.Run), c.writes); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tally.acknowledged[c.writes] = time.Now()
	return nil
}

func (c *Client) connect(ctx context.Context) (err error) {
	if c.conn != nil {
		return nil
	} else if c.Proxy != nil {
		c.conn, err = c.Proxy.open(ctx)
		return err
	}
	name := c.Named().Node
	if at := slices.IndexFunc(c.Service.Records, func(r model.DNSRecord) bool { return r.Primary }); at >= 0 {
		host, err := c.resolve(ctx, c.Service.Records[at])
		if err != nil {
			return err
		}
		if name = whose(c.Service.Nodes(), name, func(node model.Node) bool { return node.Postgres.Host() == host }); name == "" {
			return fmt.Errorf("%s leads to %s, which is none of the service's nodes", c.Service.Records[at].Name, host)
		}
	}
	c.conn, err = open(ctx, c.Login(name), c.Service.Nodes()[name].Postgres)
	return err
}

func open(ctx context.Context, target pgsession.Target, address model.Address) (*pgx.Conn, error) {
	target.Host, target.Port, target.Name = string(address.Host()), address.Port(), "failoverd-drill"
	return pgsession.OpenHome(ctx, target)
}

func (c *Client) disconnect() {
	if c.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), pace)
		defer cancel()
		_ = c.conn.Close(ctx)
		c.conn = nil
	}
}
