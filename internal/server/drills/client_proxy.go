package drills

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/provider/webhook"
)

// Proxy is a client's way to the database through a proxy.
type Proxy struct {
	model.Through
	// Dir is where a relative path to the password starts.
	Dir string
	// Hold is the longest that any of the service's proxies lets a client wait.
	Hold time.Duration
}

// proxyOf is nil for a drill whose client uses none.
func proxyOf(topology model.Topology, spec model.Drill, dir string) *Proxy {
	if spec.Through == nil {
		return nil
	}
	proxy := &Proxy{Through: *spec.Through, Dir: dir}
	for _, name := range topology.ProxiesOf(spec.Service) {
		proxy.Hold = max(proxy.Hold, topology.Proxies[name].Hold.Std())
	}
	return proxy
}

// open logs in with channel binding, which proves the other end whether it shows the cluster's certificate or the owner's.
func (p *Proxy) open(ctx context.Context) (*pgx.Conn, error) {
	password, err := webhook.Secret("the drill's password", p.Dir, p.PasswordFile, p.PasswordEnv)
	if err != nil {
		return nil, err
	}
	return open(ctx, pgsession.Target{User: p.User, Password: password, Bound: true, TLS: pki.BoundTLS()}, p.Address)
}

// attemptThroughProxy notes for how long the attempt was held.
func (c *Client) attemptThroughProxy(ctx context.Context) error {
	c.mu.Lock()
	c.tally.sent = time.Now()
	c.mu.Unlock()
	err := c.attempt(ctx)
	c.mu.Lock()
	if ctx.Err() != nil {
		c.tally.abandon(time.Now())
	} else {
		c.tally.answered(time.Now(), err)
	}
	c.mu.Unlock()
	if err != nil || c.confirmed {
		return err
	}
	return c.inTime(ctx, c.confirm)
}

// confirm looks for the last write on the service's primary. A client of another database would see no outage, and pass any drill.
func (c *Client) confirm(ctx context.Context) error {
	node := c.Named().Node
	conn, err := open(ctx, c.Login(node), c.Service.Nodes()[node].Postgres)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	const query = `select exists (select from failoverd.drill where run = $1 and write = $2)`
	if err := conn.QueryRow(ctx, query, int64(c.Run), c.writes).Scan(&c.confirmed); err != nil || c.confirmed {
		return err
	}
	return fmt.Errorf("%s leads to another database: what was written there is not on %s", c.Proxy.Address, node)
}

// notThroughYet says why a client of a proxy has not shown that it is served since a move, which ended so long ago.
// That it has no error shows nothing, since it may be held.
func notThroughYet(seen model.Measured, sinceMove time.Duration) error {
	switch {
	case seen.Held > 0:
		return fmt.Errorf("the client has been held for %s", round(seen.Held))
	case seen.Writes == 0 || seen.SinceServed.Std() >= sinceMove:
		return errors.New("the client has not written since the move")
	}
	return nil
}
