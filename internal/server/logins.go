package server

import (
	"context"
	"crypto/tls"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

// verifier is for the service of the node that asks, and no other.
func (s *server) verifier(_ context.Context, r api.Request[api.Empty]) (postgres.Verifier, error) {
	service, _, found := s.state.Get().Topology.FindNode(r.Caller.Name)
	if !found {
		return "", model.Errorf(model.CodeNotFound, "the topology has no node %s", r.Caller.Name)
	}
	return postgres.NewVerifier(s.dir.Credentials.Password(service))
}

func usesPasswords(current *state.State, service model.ServiceName) bool {
	database := current.Topology.Services[service].Database
	return database != nil && current.Service(service).Ownership.Passwords(*database)
}

// login is how a server proves itself to a node's PostgreSQL.
func login(self *pki.Credentials, service model.ServiceName, node model.MemberName, passwords bool) pgsession.Target {
	if passwords {
		return pgsession.Target{User: postgres.LoginRole(self.Identity()), Password: self.Password(service), Bound: true, TLS: pki.BoundTLS()}
	}
	secured := self.ClientTLS(model.Identity{Role: model.RoleAgent, Name: node})
	secured.MinVersion = tls.VersionTLS12 // The owner may have set ssl_max_protocol_version.
	return pgsession.Target{User: model.ProbeRole, TLS: secured}
}
