package postgres

import (
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/config"
)

// Certificates are the node's files for TLS.
type Certificates struct{ CA, Cert, Key string }

// Upstream is a primary to copy from, as seen by one of its standbys.
type Upstream struct {
	Address      config.Address
	Standby      config.MemberName
	Certificates Certificates
	// NoSlot is set for an upstream that is itself a standby.
	NoSlot bool
	// WALDir and Tablespaces, by OID, are where the standby keeps these if not where a plain copy would.
	WALDir      string
	Tablespaces map[string]string
}

// SlotName is the replication slot that a primary keeps for a node.
func SlotName(node config.MemberName) string {
	return "failoverd_" + strings.ReplaceAll(string(node), "-", "_")
}

// Slot is the standby's slot on the primary.
func (u Upstream) Slot() string { return SlotName(u.Standby) }

// Conninfo is the libpq connection string, which holds no secret.
func (u Upstream) Conninfo() string {
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	var pairs []string
	for _, pair := range [][2]string{
		{"host", string(u.Address.Host())}, {"port", strconv.Itoa(int(u.Address.Port()))},
		{"user", ReplicatorRole}, {"dbname", Database}, {"application_name", string(u.Standby)},
		{"sslmode", "verify-full"}, {"sslrootcert", u.Certificates.CA},
		{"sslcert", u.Certificates.Cert}, {"sslkey", u.Certificates.Key}, {"gssencmode", "disable"},
		{"connect_timeout", "5"}, {"keepalives_idle", "5"}, {"keepalives_interval", "2"}, {"tcp_user_timeout", "15000"},
	} {
		pairs = append(pairs, pair[0]+"='"+escape.Replace(pair[1])+"'")
	}
	return strings.Join(pairs, " ")
}
