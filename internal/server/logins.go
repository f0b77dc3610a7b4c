package server

import (
	"context"
	"crypto/tls"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/pgsession"
	"github.com/failoverd/failoverd/internal/pki"
	"github.com/failoverd/failoverd/internal/postgres"
	"github.com/failoverd/failoverd/internal/state"
)

// verifier is for the service of the node that asks, and no other.
func (s *server) verifier(_ context.Context, r api.Request[api.Empty]) (postgres.Verifier, error) {
	service, _, found := s.state.Get().Topology.FindNode(r.Caller.Name)
	if !found {
		return "", api.Errorf(api.CodeNotFound, "the topology has no node %s", r.Caller.Name)
	}
	return postgres.NewVerifier(s.dir.Credentials.Password(service))
}

func usesPasswords(current *state.State, service config.ServiceName) bool {
	database := current.Topology.Services[service].Database
	return database != nil && current.Service(service).Custody.Passwords(*database)
}

// login is how a server proves itself to a node's PostgreSQL.
func login(self *pki.Credentials, service config.ServiceName, node config.MemberName, passwords bool) pgsession.Target {
	if passwords {
		return pgsession.Target{User: postgres.LoginRole(self.Identity()), Password: self.Password(service), Bound: true, TLS: pki.BoundTLS()}
	}
	secured := self.ClientTLS(pki.Identity{Role: pki.RoleAgent, Name: node})
	secured.MinVersion = tls.VersionTLS12 // The owner may have set ssl_max_protocol_version.
	return pgsession.Target{User: postgres.ProbeRole, TLS: secured}
}
