package observe

import (
	"crypto/tls"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

// UsesPasswords reports whether a service's PostgreSQL takes SCRAM in place of the members' certificates.
func UsesPasswords(current *state.State, service model.ServiceName) bool {
	database := current.Topology.Services[service].Database
	return database != nil && current.Service(service).Ownership.Passwords(*database)
}

// Login is how a server proves itself to a node's PostgreSQL.
func Login(self *pki.Credentials, service model.ServiceName, node model.MemberName, passwords bool) pgsession.Target {
	if passwords {
		return pgsession.Target{
			User: postgres.LoginRole(self.Identity()), Password: self.Password(service), Bound: true, TLS: pki.BoundTLS(),
		}
	}
	secured := self.ClientTLS(model.Identity{Role: model.RoleAgent, Name: node})
	secured.MinVersion = tls.VersionTLS12 // The owner may have set ssl_max_protocol_version.
	return pgsession.Target{User: model.ProbeRole, TLS: secured}
}
