package model

import (
	"strings"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// Ownership says whether failoverd runs a service's database, and how it came to.
// Its zero value means that failoverd made the database and runs it. Its JSON is
// a stored format.
type Ownership struct {
	Released bool `json:"released,omitempty"`
	// AsFound is set if the release gives the standbys their own replication settings back.
	AsFound bool `json:"as_found,omitempty"`
	// Pending are the nodes that have yet to change hands.
	Pending []MemberName `json:"pending,omitempty"`

	// Adopted is the epoch that the last adoption began, with Primary as its holder.
	Adopted fencing.Epoch `json:"adopted,omitempty"`
	Primary MemberName    `json:"primary,omitempty"`
	// Layouts are those of the nodes that had data then.
	Layouts map[MemberName]Layout `json:"layouts,omitempty"`
}

// Layout is how its owner had set an instance up. It holds no secret.
type Layout struct {
	// ConfigFile and WALDir are empty if they are in the data directory.
	ConfigFile string `json:"config_file,omitempty"`
	WALDir     string `json:"wal_dir,omitempty"`
	HBAFile    string `json:"hba_file,omitempty"`
	IdentFile  string `json:"ident_file,omitempty"`
	CAFile     string `json:"ca_file,omitempty"`
	LogFile    string `json:"log_file,omitempty"`
	// KeepsTLS is set if the adoption left TLS to the owner. If not, it replaced the certificate and added to CAFile.
	KeepsTLS bool `json:"keeps_tls,omitempty"`
	// Tablespaces are directories, by OID.
	Tablespaces map[string]string `json:"tablespaces,omitempty"`
	// Options are the settings on its command line.
	Options map[string]string `json:"options,omitempty"`
	// Settings take the place of failoverd's defaults.
	Settings map[string]string `json:"settings,omitempty"`
	// Slot is the one that a standby used on the primary.
	Slot string `json:"slot,omitempty"`
}

// Change is one thing that an adoption or a release does.
type Change struct {
	// Node is empty for a change to the database as a whole.
	Node MemberName `json:"node,omitempty"`
	Kind ChangeKind `json:"kind"`
	What string     `json:"what"`
}

// ChangeKind says what a change touches.
type ChangeKind string

// The kinds of change.
const (
	ChangeRestart ChangeKind = "restart"
	ChangeClone   ChangeKind = "clone"
	ChangeSetting ChangeKind = "setting"
	ChangeFile    ChangeKind = "file"
	ChangeRole    ChangeKind = "role"
	ChangeTable   ChangeKind = "table"
	ChangeSlot    ChangeKind = "slot"
	ChangeNotice  ChangeKind = "notice"
)

// Survey is what an agent finds on its node before the database changes hands.
type Survey struct {
	// Copy is set for a restored copy, which need not run.
	Copy      bool     `json:"copy,omitempty"`
	Changes   []Change `json:"changes,omitempty"`
	Obstacles []string `json:"obstacles,omitempty"`
	// Follows is set, before a release, if a standby's own primary_conninfo can be put back.
	Follows bool `json:"follows,omitempty"`

	Empty    bool         `json:"empty,omitempty"`
	Primary  bool         `json:"primary,omitempty"`
	SystemID wal.SystemID `json:"system_id,omitempty"`
	// Lineage is a primary's, and Redo is where a standby's recovery would begin.
	Lineage wal.Lineage  `json:"lineage,omitempty"`
	Redo    wal.Position `json:"redo,omitzero"`
	// MaxTimeline is the highest that the node has heard of.
	MaxTimeline wal.Timeline `json:"max_timeline,omitempty"`
	Slots       []string     `json:"slots,omitempty"`
	Layout      Layout       `json:"layout,omitzero"`
}

// UnmanagedStopped is the detail of an unmanaged node whose server does not run.
const UnmanagedStopped = "PostgreSQL is stopped"

// Passwords reports whether a database's TLS is its owner's, so that members log in with passwords and not with their certificates.
func (c Ownership) Passwords(database Database) bool {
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
