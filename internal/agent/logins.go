package agent

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/failoverd/failoverd/internal/agent/instance"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// firstRetry doubles up to instance.MaintenanceEvery. It is short because standbys and probes wait for their roles.
const firstRetry = 50 * time.Millisecond

func (p *process) verifier(_ context.Context, request api.Request[api.Empty]) (admin.Verifier, error) {
	a := p.assignments.Get()
	if !slices.Contains(a.Nodes, request.Caller.Name) {
		return "", model.Errorf(model.CodeForbidden, "%s is not a node of the service of %s", request.Caller.Name, p.name)
	}
	return admin.NewVerifier(p.dir.Credentials.Password(a.Service))
}

// client is a member that logs in to the database, and where it listens.
type client struct {
	model.Identity
	address model.Address
}

// clients returns those that need a role with a password from this node.
func (p *process) clients(a model.Assignment) (all []client) {
	if !a.Passwords() || a.Holder != p.name || a.Ownership.Released {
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
func (p *process) keepLogins(ctx context.Context) {
	var (
		mu        sync.Mutex
		verifiers = admin.Logins{}
		news      = watch.NewSignal()
		loops     sync.WaitGroup
	)
	defer loops.Wait()
	loops.Go(func() {
		clients := func(a model.Assignment) []client { news.Raise(); return p.clients(a) }
		watch.Each(ctx, &p.assignments.Value, clients, func(ctx context.Context, c client) {
			p.askVerifier(ctx, c, func(verifier admin.Verifier) {
				mu.Lock()
				defer mu.Unlock()
				if verifiers[c.Identity] != verifier {
					verifiers[c.Identity] = verifier
					news.Raise()
				}
			})
		})
	})
	retries := backoff.ExponentialBackOff{InitialInterval: firstRetry, Multiplier: 2, MaxInterval: instance.MaintenanceEvery}
	// With certificates there is nothing to do, once the roles of an earlier time are gone.
	for cleared := false; ctx.Err() == nil; {
		var pause time.Duration
		a, wanted := p.assignments.Get(), admin.Logins{}
		mu.Lock()
		for _, c := range p.clients(a) {
			wanted[c.Identity] = verifiers[c.Identity]
		}
		maps.DeleteFunc(verifiers, func(member model.Identity, _ admin.Verifier) bool { return wanted[member] == "" && len(wanted) > 0 })
		mu.Unlock()
		if len(wanted) == 0 && (cleared || a.Holder != p.name || !a.Writing || a.Ownership.Released) {
			pause = instance.MaintenanceEvery
		} else if err := p.admit(ctx, wanted); err == nil {
			cleared, pause = len(wanted) == 0, instance.MaintenanceEvery
		} else if cleared, pause = false, retries.NextBackOff(); pause == instance.MaintenanceEvery && a.Writing && ctx.Err() == nil {
			p.log.Warn("cannot keep the members' roles in the database", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-news:
			retries.Reset()
		case <-time.After(pause):
		}
	}
}

func (p *process) askVerifier(ctx context.Context, c client, learn func(admin.Verifier)) {
	peer := api.NewPeer(p.dir.Credentials, c.Identity, c.address, nil)
	defer peer.Close()
	for {
		callCtx, cancel := context.WithTimeout(ctx, reconcile.CallTimeout)
		verifier, err := api.Call[admin.Verifier](callCtx, peer, api.RouteVerifier, api.Empty{})
		cancel()
		pause := 250 * time.Millisecond
		if err == nil && verifier.Valid() {
			learn(verifier)
			pause = instance.MaintenanceEvery
		}
		if !watch.Sleep(ctx, pause, nil) {
			return
		}
	}
}

func (p *process) admit(ctx context.Context, logins admin.Logins) error {
	ctx, cancel := context.WithTimeout(ctx, reconcile.CallTimeout)
	defer cancel()
	session, err := admin.Connect(ctx, p.postgres())
	if err != nil {
		return err
	}
	defer session.Close()
	return session.KeepLogins(ctx, logins)
}
