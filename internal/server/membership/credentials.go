package membership

import (
	"context"
	"crypto/x509"
	"fmt"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/peer/renewal"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// Renew signs only on a current state, since an old one may have a member that has left.
func (m *Member) Renew(shown []*x509.Certificate) ([]byte, error) {
	cert, err := m.dir.Credentials.Verify(shown)
	switch who := cert.Identity; {
	case err != nil:
		return nil, model.Errorf(model.CodeForbidden, "%v", err)
	case !api.RouteRenew.Allows(who.Role):
		return nil, model.Errorf(model.CodeForbidden, "only an admin can renew the credentials of %s, with drctl credentials renew",
			who.Name)
	case !m.store.Current():
		return nil, model.Errorf(model.CodeUnavailable, "%s has no current state from a leader", m.store.Self)
	case !m.inTopology(who):
		return nil, model.Errorf(model.CodeNotFound, "the topology has no %s %s", who.Role, who.Name)
	}
	issuer, err := m.dir.Signer()
	if err != nil {
		return nil, fmt.Errorf("%s cannot sign: %w", m.store.Self, err)
	}
	return issuer.Renew(cert)
}

// inTopology looks proxies up apart, since nobody calls them and so they are no peers.
func (m *Member) inTopology(who model.Identity) bool {
	if who.Role == model.RoleProxy {
		_, known := m.store.Get().Topology.Proxies[who.Name]
		return known
	}
	return m.peers.Members()[who] != ""
}

// RenewCredentials keeps the server's own certificate valid, and the revocations on its disk.
func (m *Member) RenewCredentials(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { m.keepRevocations(ctx) })
	removed := false
	renewal.Renewer{
		Dir: m.dir, Log: m.log,
		Servers: func() map[model.MemberName]model.Address { return m.peers.Servers(m.store.Get()) },
		After: func(err error) {
			removed = err != nil && (removed || model.CodeOf(err) == model.CodeNotFound)
			// With no leader nobody renews, and with no certificates nobody could lead again.
			cert := m.dir.Credentials.Certificate()
			if err != nil && !removed && m.peers.Members()[m.dir.Identity] != "" && time.Until(cert.Expires()) < cert.Lifetime()/6 {
				if err := m.dir.SelfSign(); err != nil {
					m.log.Error("cannot sign a certificate for this server", "error", err)
				}
			}
		},
	}.Run(ctx)
}

// keepRevocations takes a snapshot after each, since a server that restarts with
// no leader about knows only what its snapshot has.
func (m *Member) keepRevocations(ctx context.Context) {
	var saved uint64
	for {
		current, _ := m.store.Until(ctx, func(current *state.State) bool { return current.Credentials.Version > saved })
		if ctx.Err() != nil {
			return
		}
		if raft := m.store.Raft.Load(); raft != nil && raft.Snapshot(ctx) == nil {
			saved = current.Credentials.Version
			continue
		}
		// Until a leader has sent an entry, Raft has nothing new to save.
		for watch.Sleep(ctx, time.Second, nil) && !m.store.Current() {
		}
	}
}
