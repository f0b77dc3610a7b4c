package api

import (
	"strings"

	"github.com/failoverd/failoverd/internal/config"
)

// RouteVerifier gives a node what its PostgreSQL must store of a member's password. Servers and agents serve it.
var RouteVerifier = Route{"GET", "/v1/member/verifier", agents}

// Passwords reports whether a database's TLS is its owner's, so that members log in with passwords and not with their certificates.
func (c Custody) Passwords(database config.Database) bool {
	for name := range database.Parameters {
		if strings.HasPrefix(name, "ssl_") && strings.HasSuffix(name, "_file") {
			return true
		}
	}
	for _, layout := range c.Layouts {
		if !layout.KeepsTLS {
			return false
		}
	}
	return len(c.Layouts) > 0
}

// Passwords is [Custody.Passwords] for the assignment's database.
func (a Assignment) Passwords() bool { return a.Custody.Passwords(a.Database) }

// Served is the TLS that a node offers to clients, where that is the owner's.
type Served struct {
	Issuer string `json:"issuer,omitempty"`
	// Hosts are the names and addresses that its certificate is good for.
	Hosts []string `json:"hosts,omitempty"`
	// ClientCA is set if it takes clients' certificates.
	ClientCA bool `json:"client_ca,omitempty"`
	// Lacking are the owner's files that it has to do without.
	Lacking []string `json:"lacking,omitempty"`
}
