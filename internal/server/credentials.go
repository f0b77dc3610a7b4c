package server

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/peer/renewal"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// catchUp is how long a follower waits to learn of credentials that it does not know.
const catchUp = 500 * time.Millisecond

func (s *server) credentialRoutes(mux api.Mux) {
	api.Handle(mux, api.RouteCredentials, preferLeader(s, s.listCredentials))
	api.Handle(mux, api.RouteRecordCredential, onLeader(s, forwardWrite, s.recordCredential))
	api.Handle(mux, api.RouteRevokeCredential, onLeader(s, forwardWrite, s.revokeCredential))
	mux.Handle(api.RouteRenew.Pattern(), api.Operation{Route: api.RouteRenew, HandlerFunc: func(w http.ResponseWriter, r *http.Request) {
		cert, err := s.renew(r.TLS.PeerCertificates)
		api.Reply(w, api.Renewal{Certificate: string(cert)}, err)
	}})
}

// checkCaller turns away an operator or a viewer who is revoked. The leader asks
// again of a forwarded request, so a server that lags lets no change through.
func (s *server) checkCaller(ctx context.Context, who model.Identity, key model.KeyID) error {
	if who.Role != model.RoleOperator && who.Role != model.RoleViewer {
		return nil
	}
	check := func(current *state.State) error { return current.Credentials.Check(who, key) }
	if err := check(s.state.Get()); err == nil || s.leading.Load() {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, catchUp)
	defer cancel()
	current, _ := s.state.Until(ctx, func(current *state.State) bool { return check(current) == nil })
	if _, known := current.Credentials.Person(who.Name); !known && !s.current() {
		return model.Errorf(model.CodeUnavailable, "%s does not know %s, and has no current state from a leader", s.name, who.Name)
	}
	return check(current)
}

func (s *server) listCredentials(context.Context, api.Request[api.Empty]) ([]model.Credential, error) {
	return s.state.Get().Credentials.All(), nil
}

func (s *server) recordCredential(ctx context.Context, r api.Request[model.CredentialRequest]) (model.Credential, error) {
	person := r.Body.Credential
	if err := api.CheckPerson(person.Name, person.Role); err != nil {
		return model.Credential{}, err
	}
	if len(person.Key) != 2*sha256.Size || person.Expires.IsZero() {
		return model.Credential{}, model.Errorf(model.CodeInvalid, "a credential needs the SHA-256 of its key and the time at which it expires")
	}
	return s.changePerson(ctx, r.Caller, person.Name, state.RecordCredential(r.Body))
}

func (s *server) revokeCredential(ctx context.Context, r api.Request[api.Empty]) (model.Credential, error) {
	name := model.MemberName(r.HTTP.PathValue("name"))
	if err := api.CheckPersonName(name); err != nil {
		return model.Credential{}, err
	}
	return s.changePerson(ctx, r.Caller, name, state.RevokeCredential{Name: name})
}

func (s *server) changePerson(ctx context.Context, by model.Identity, name model.MemberName, change state.Command) (model.Credential, error) {
	after, err := s.propose(ctx, by.String(), change)
	if err != nil {
		return model.Credential{}, err
	}
	return after.Credentials.People[name], nil
}

// renew signs only on a current state, since an old one may have a member that has left.
func (s *server) renew(shown []*x509.Certificate) ([]byte, error) {
	cert, err := s.dir.Credentials.Verify(shown)
	switch who := cert.Identity; {
	case err != nil:
		return nil, model.Errorf(model.CodeForbidden, "%v", err)
	case !api.RouteRenew.Allows(who.Role):
		return nil, model.Errorf(model.CodeForbidden, "only an admin can renew the credentials of %s, with drctl credentials renew", who.Name)
	case !s.current():
		return nil, model.Errorf(model.CodeUnavailable, "%s has no current state from a leader", s.name)
	case s.members()[who] == "":
		return nil, model.Errorf(model.CodeNotFound, "the topology has no %s %s", who.Role, who.Name)
	}
	issuer, err := s.dir.Signer()
	if err != nil {
		return nil, fmt.Errorf("%s cannot sign: %w", s.name, err)
	}
	return issuer.Renew(cert)
}

// members returns every server and agent of the topology, and its address.
func (s *server) members() map[model.Identity]model.Address {
	current, all := s.state.Get(), map[model.Identity]model.Address{}
	for name, address := range s.servers(current) {
		all[model.Identity{Role: model.RoleServer, Name: name}] = address
	}
	for name, agent := range current.Topology.Agents {
		all[model.Identity{Role: model.RoleAgent, Name: name}] = agent.Address
	}
	for _, service := range current.Topology.Services {
		for name, node := range service.Nodes() {
			all[model.Identity{Role: model.RoleAgent, Name: name}] = node.Address
		}
	}
	return all
}

func (s *server) keepCredentials(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { s.keepRevocations(ctx) })
	loops.Go(func() { s.announceExpiry(ctx) })
	removed := false
	renewal.Keeper{
		Dir: s.dir, Log: s.log,
		Servers: func() map[model.MemberName]model.Address { return s.servers(s.state.Get()) },
		After: func(err error) {
			removed = err != nil && (removed || model.CodeOf(err) == model.CodeNotFound)
			// With no leader nobody renews, and with no certificates nobody could lead again.
			cert := s.dir.Credentials.Certificate()
			if err != nil && !removed && s.members()[s.dir.Identity] != "" && time.Until(cert.Expires()) < cert.Lifetime()/6 {
				if err := s.dir.Stopgap(); err != nil {
					s.log.Error("cannot sign a certificate for this server", "error", err)
				}
			}
		},
	}.Run(ctx)
}

// keepRevocations takes a snapshot after each, since a server that restarts with
// no leader about knows only what its snapshot has.
func (s *server) keepRevocations(ctx context.Context) {
	var saved uint64
	for {
		current, _ := s.state.Until(ctx, func(current *state.State) bool { return current.Credentials.Version > saved })
		if ctx.Err() != nil {
			return
		}
		if raft := s.raft.Load(); raft != nil && raft.Snapshot(ctx) == nil {
			saved = current.Credentials.Version
			continue
		}
		// Until a leader has sent an entry, Raft has nothing new to save.
		for watch.Sleep(ctx, time.Second, nil) && !s.current() {
		}
	}
}
