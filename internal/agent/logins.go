package agent

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// firstRetry doubles up to upkeepEvery. It is short because standbys and probes wait for their roles.
const firstRetry = 50 * time.Millisecond

// passwordFile is outside the data directory, so that no clone or backup has it.
func (d *database) passwordFile() string { return filepath.Join(d.dir.StateDir(), "pgpass") }

func (d *database) keepPasswordFile(a model.Assignment) error {
	if !a.Passwords() || a.Holder == d.dir.Identity.Name {
		return nil
	}
	_, err := postgres.Edit(d.passwordFile(), func(string) string {
		return "*:*:*:" + postgres.LoginRole(d.dir.Identity) + ":" + d.dir.Credentials.Password(a.Service) + "\n"
	})
	return err
}

func (n *node) verifier(_ context.Context, request api.Request[api.Empty]) (postgres.Verifier, error) {
	a := n.assignments.Get()
	if !slices.Contains(a.Nodes, request.Caller.Name) {
		return "", model.Errorf(model.CodeForbidden, "%s is not a node of the service of %s", request.Caller.Name, n.name)
	}
	return postgres.NewVerifier(n.dir.Credentials.Password(a.Service))
}

// client is a member that logs in to the database, and where it listens.
type client struct {
	model.Identity
	address model.Address
}

// clients returns those that need a role with a password from this node.
func (n *node) clients(a model.Assignment) (all []client) {
	if !a.Passwords() || a.Holder != n.name || a.Ownership.Released {
		return nil
	}
	for name, address := range a.Servers {
		all = append(all, client{model.Identity{Role: model.RoleServer, Name: name}, address})
	}
	for name, node := range a.Database.Nodes {
		all = append(all, client{model.Identity{Role: model.RoleAgent, Name: name}, node.Address})
	}
	return all
}

// keepLogins has a primary ask each member for the verifier of its password, and give it a role.
func (n *node) keepLogins(ctx context.Context) {
	var (
		mu        sync.Mutex
		verifiers = postgres.Logins{}
		news      = make(chan struct{}, 1)
		loops     sync.WaitGroup
	)
	defer loops.Wait()
	tell := func() {
		select {
		case news <- struct{}{}:
		default:
		}
	}
	loops.Go(func() {
		clients := func(a model.Assignment) []client { tell(); return n.clients(a) }
		watch.Each(ctx, &n.assignments.Value, clients, func(ctx context.Context, c client) {
			n.askVerifier(ctx, c, func(verifier postgres.Verifier) {
				mu.Lock()
				defer mu.Unlock()
				if verifiers[c.Identity] != verifier {
					verifiers[c.Identity] = verifier
					tell()
				}
			})
		})
	})
	retries := backoff.ExponentialBackOff{InitialInterval: firstRetry, Multiplier: 2, MaxInterval: upkeepEvery}
	// With certificates there is nothing to do, once the roles of an earlier time are gone.
	for cleared := false; ctx.Err() == nil; {
		var pause time.Duration
		a, wanted := n.assignments.Get(), postgres.Logins{}
		mu.Lock()
		for _, c := range n.clients(a) {
			wanted[c.Identity] = verifiers[c.Identity]
		}
		maps.DeleteFunc(verifiers, func(member model.Identity, _ postgres.Verifier) bool { return wanted[member] == "" && len(wanted) > 0 })
		mu.Unlock()
		if len(wanted) == 0 && (cleared || a.Holder != n.name || !a.Writing || a.Ownership.Released) {
			pause = upkeepEvery
		} else if err := n.admit(ctx, wanted); err == nil {
			cleared, pause = len(wanted) == 0, upkeepEvery
		} else if cleared, pause = false, retries.NextBackOff(); pause == upkeepEvery && a.Writing && ctx.Err() == nil {
			n.log.Warn("cannot keep the members' roles in the database", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-news:
			retries.Reset()
		case <-time.After(pause):
		}
	}
}

func (n *node) askVerifier(ctx context.Context, c client, learn func(postgres.Verifier)) {
	peer := api.NewPeer(n.dir.Credentials, c.Identity, c.address, nil)
	defer peer.Close()
	for {
		callCtx, cancel := context.WithTimeout(ctx, callTimeout)
		verifier, err := api.Call[postgres.Verifier](callCtx, peer, api.RouteVerifier, api.Empty{})
		cancel()
		pause := 250 * time.Millisecond
		if err == nil && verifier.Valid() {
			learn(verifier)
			pause = upkeepEvery
		}
		if !watch.Sleep(ctx, pause, nil) {
			return
		}
	}
}

func (n *node) admit(ctx context.Context, logins postgres.Logins) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	session, err := n.instance().Connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	return session.KeepLogins(ctx, logins)
}
