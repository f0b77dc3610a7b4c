// Package logins checks the logins of a proxy's clients, by the rules and the passwords of the node's PostgreSQL.
// Until a client has proved that it knows a password, only a salt and a count of iterations leave the agent.
package logins

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/hba"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// primaryWait is how long a login waits for the node to be the primary.
	primaryWait = time.Second
	// stepTimeout leaves room for the lookups of host names.
	stepTimeout = 30 * time.Second
	// longestName is where PostgreSQL cuts a name. A longer one could pass a line that the cut one would meet.
	longestName = 63
)

// World is what a checker reads.
type World struct {
	Instance    func() postgres.Instance
	Assignments *watch.Value[model.Assignment]
	// Holds reports whether an assignment's epoch is this node's to use.
	Holds   func(model.Assignment) bool
	Network hba.Network
}

// Proxy is who asks, and from where.
type Proxy struct {
	Name    model.MemberName
	Address netip.Addr
}

// Checker takes the steps of logins, any number at once.
type Checker struct {
	world     World
	catalog   catalog
	rules     hba.Cache
	exchanges exchanges
}

// New makes a checker, which opens its session at the first login.
func New(w World) *Checker {
	return &Checker{world: w, catalog: catalog{instance: w.Instance, turn: watch.NewMutex()}}
}

// Close ends the checker's session.
func (c *Checker) Close() { c.catalog.close() }

// Step answers one call of a login. Each looks at the rules and the role anew.
func (c *Checker) Step(ctx context.Context, proxy Proxy, step api.LoginStep) (api.LoginReply, error) {
	client := step.Client
	if !validName(client.User) || len(client.User) == 0 || !validName(client.Database) || !client.Address.IsValid() {
		return api.LoginReply{}, model.Errorf(model.CodeInvalid,
			"a login needs an address, a user, and names of at most %d bytes with no zero byte", longestName)
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	reply, err := c.step(ctx, proxy, step)
	if refused, ok := errors.AsType[*refusal](err); ok {
		return api.LoginReply{Refusal: (*api.LoginRefusal)(refused)}, nil
	} else if err != nil {
		return api.LoginReply{}, model.Errorf(model.CodeUnavailable, "cannot check the login: %s", pgsession.Brief(err))
	}
	return reply, nil
}

func validName(name []byte) bool { return len(name) <= longestName && !slices.Contains(name, 0) }

func (c *Checker) step(ctx context.Context, proxy Proxy, step api.LoginStep) (api.LoginReply, error) {
	if step.StandIn && c.world.Assignments.Get().Ownership.Adopted != 0 {
		return api.LoginReply{}, errors.New("each node of an adopted database has its own pg_hba.conf, so none can answer for another")
	}
	found, err := c.awaitRole(ctx, string(step.Client.User), step.Epoch)
	if err != nil {
		return api.LoginReply{}, err
	}
	rules, err := c.rulesInForce(found)
	if err != nil {
		return api.LoginReply{}, err
	}
	way, err := admit(ctx, rules, hba.World{Regexp: c.catalog.regexp, Network: c.world.Network}, proxy.Address, step.Client, found.groups)
	if err != nil {
		return api.LoginReply{}, err
	}
	reply, err := newAttempt(proxy, step, found, way).answer(&c.exchanges)
	reply.Plain = way.plain
	return reply, err
}

// awaitRole reads a role once the node is the primary in an epoch. With no epoch it does not wait.
func (c *Checker) awaitRole(ctx context.Context, name string, epoch fencing.Epoch) (role, error) {
	if epoch == 0 {
		return c.catalog.role(ctx, name, false)
	}
	leads := func(a model.Assignment) bool { return a.Epoch == epoch && a.Draining == 0 && c.world.Holds(a) }
	notPrimary := fmt.Errorf("this node is not the primary in epoch %d", epoch)
	patience, cancel := context.WithTimeout(ctx, primaryWait)
	defer cancel()
	for {
		a, err := c.world.Assignments.Until(patience, func(a model.Assignment) bool { return a.Epoch > epoch || leads(a) })
		if err != nil || a.Epoch > epoch {
			return role{}, notPrimary
		}
		found, err := c.catalog.role(ctx, name, true)
		if err == nil && !leads(c.world.Assignments.Get()) {
			err = notPrimary
		}
		if err == nil || !watch.Sleep(patience, pollEvery, nil) {
			return found, err
		}
	}
}

// rulesInForce fails while PostgreSQL goes by another file than failoverd's, as after a release.
func (c *Checker) rulesInForce(found role) (hba.Rules, error) {
	file := c.world.Instance().Path(pgconf.HBAFile)
	if found.hbaFile != file {
		ours, ourErr := os.Stat(file)
		theirs, theirErr := os.Stat(found.hbaFile)
		if ourErr != nil || theirErr != nil || !os.SameFile(ours, theirs) {
			return hba.Rules{}, fmt.Errorf("PostgreSQL goes by %s, not by %s", found.hbaFile, file)
		}
	}
	return c.rules.Load(file, found.version)
}
