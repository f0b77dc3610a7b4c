package postgres

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// Certificates are the node's files for TLS.
type Certificates struct{ CA, Cert, Key string }

// Upstream is a primary to copy from, as seen by one of its standbys.
type Upstream struct {
	Address      model.Address
	Standby      model.MemberName
	Certificates Certificates
	// Home is the database to log in to, if it is known.
	Home string
	// PasswordFile is set if the standby logs in with a password, and not with its certificate.
	PasswordFile string
	// NoSlot is set for an upstream that is itself a standby.
	NoSlot bool
	// WALDir and Tablespaces, by OID, are where the standby keeps these if not where a plain copy would.
	WALDir      string
	Tablespaces map[string]string
}

// Slot is the standby's slot on the primary.
func (u Upstream) Slot() string { return model.SlotName(u.Standby) }

// Conninfo is the libpq connection string, which holds no secret.
func (u Upstream) Conninfo() string {
	user, proof := model.ReplicatorRole, [][2]string{
		{"sslmode", "verify-full"}, {"sslrootcert", u.Certificates.CA}, {"sslcert", u.Certificates.Cert}, {"sslkey", u.Certificates.Key},
	}
	if u.PasswordFile != "" {
		user, proof = LoginRole(model.Identity{Role: model.RoleAgent, Name: u.Standby}), [][2]string{
			{"sslmode", "require"}, {"channel_binding", "require"}, {"passfile", u.PasswordFile},
			{"sslrootcert", pgsession.NoFile}, {"sslcert", pgsession.NoFile},
		}
	}
	var pairs []string
	for _, pair := range slices.Concat([][2]string{
		{"host", string(u.Address.Host())}, {"port", strconv.Itoa(int(u.Address.Port()))},
		{"user", user}, {"dbname", cmp.Or(u.Home, model.UsualDatabase)}, {"application_name", string(u.Standby)},
	}, proof, [][2]string{
		{"gssencmode", "disable"}, {"connect_timeout", "5"}, {"keepalives_idle", "5"}, {"keepalives_interval", "2"},
		{"tcp_user_timeout", "15000"},
	}) {
		pairs = append(pairs, pgsession.Keyword(pair[0], pair[1]))
	}
	return strings.Join(pairs, " ")
}
