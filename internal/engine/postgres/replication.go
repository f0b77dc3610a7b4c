package postgres

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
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

// Awaiting is the value of synchronous_standby_names by which commits wait for a
// node. With none, they wait until there is one.
func Awaiting(node model.MemberName) string {
	return `"` + cmp.Or(string(node), "a standby to come") + `"`
}

// WaitingCommit returns a value of synchronous_commit if it has commits wait for
// a standby's disk, and otherwise one that does.
func WaitingCommit(value string) string {
	if slices.Contains([]string{"on", "true", "yes", "1", "remote_apply"}, strings.ToLower(strings.TrimSpace(value))) {
		return value
	}
	return "on"
}

// SyncsSlots reports whether the instance keeps copies of logical slots on its standbys.
func (i Instance) SyncsSlots(s Settings) bool {
	level := s.Parameters["wal_level"]
	if s.Inherited != nil {
		level = cmp.Or(level, s.Inherited.Settings["wal_level"])
	}
	return strings.EqualFold(level, "logical") && i.Version() >= 17
}

// AwaitedSlots is the setting that names the slots which logical consumers must not overtake.
const AwaitedSlots = "synchronized_standby_slots"

// OwnersAwaitedSlots returns those that the owner had named, with each standby's new slot in the place of its old one.
// They are waited for even while their standby is away, as they were before the adoption.
func (s Settings) OwnersAwaitedSlots() (slots []string) {
	if s.Inherited == nil {
		return nil
	}
	for slot := range strings.SplitSeq(s.Inherited.Settings[AwaitedSlots], ",") {
		slot = strings.ToLower(strings.Trim(slot, "\" \t"))
		if node, replaced := s.Inherited.Replaced[slot]; !replaced && slot != "" {
			slots = append(slots, slot)
		} else if node != s.Node && slices.Contains(s.Nodes, node) {
			slots = append(slots, model.SlotName(node))
		}
	}
	return slots
}

func (i Instance) slotSettings(s Settings) map[string]string {
	if !i.SyncsSlots(s) {
		return nil
	}
	slots, values := s.OwnersAwaitedSlots(), map[string]string{}
	if s.Upstream != nil && !s.Upstream.NoSlot {
		values["sync_replication_slots"], values["hot_standby_feedback"] = "on", "on"
	} else {
		for _, node := range s.Followers {
			slots = append(slots, model.SlotName(node))
		}
	}
	values[AwaitedSlots] = strings.Join(slices.Compact(slices.Sorted(slices.Values(slots))), ",")
	return values
}

// SlotLimit is how much WAL one of failoverd's slots may hold where max_slot_wal_keep_size sets no limit.
// That setting would also cap the owner's slots.
const SlotLimit wal.LSN = 8 << 30

// Where TLS is the owner's, PostgreSQL cannot trust the cluster's authority without
// letting each authority vouch for the other's roles. So each member logs in as a
// role of its own, with a password that only it knows.

// MemberGroup is the role whose rights a member has.
func MemberGroup(member model.Identity) string {
	if member.Role == model.RoleAgent {
		return model.ReplicatorRole
	}
	return model.ProbeRole
}

// LoginRole is the role as which a member logs in with a password.
func LoginRole(member model.Identity) string {
	return MemberGroup(member) + "_" + strings.ReplaceAll(string(member.Name), "-", "_")
}

func loginRoles(role model.Role, names []model.MemberName) (roles []string) {
	for _, name := range names {
		roles = append(roles, LoginRole(model.Identity{Role: role, Name: name}))
	}
	return roles
}
