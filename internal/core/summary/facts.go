package summary

import (
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Facts are what a member finds on its own host when it is asked, for the readiness checks.
type Facts struct {
	// Asked and Answered are by the member's clock.
	Asked    time.Time `json:"asked"`
	Answered time.Time `json:"answered"`
	Expires  time.Time `json:"certificate_expires"`
	// Missing are hooks, secrets and repositories that it cannot use, and Unreachable endpoints that it cannot connect to.
	Missing     []string `json:"missing,omitempty"`
	Unreachable []string `json:"unreachable,omitempty"`
	// Unusable says what is wrong with fencers and managed databases.
	Unusable []string `json:"unusable,omitempty"`

	// Checks has each of the user's, with its error if any.
	Checks map[string]string `json:"checks,omitempty"`
	// Headroom is the most that the target could run of each capacity, or absent.
	Headroom map[int]Headroom `json:"headroom,omitempty"`

	Database *DatabaseFacts `json:"database,omitempty"`
	// Hazards have a primary's unlogged data as it was after the question came.
	Hazards *model.Hazards `json:"hazards,omitempty"`
	// Error says why a node could not look at PostgreSQL.
	Error string `json:"error,omitempty"`
}

// Headroom is what a region could run.
type Headroom struct {
	Most int `json:"most"`
	// Limit is what holds it to that, if that is known.
	Limit string `json:"limit,omitempty"`
	Error string `json:"error,omitempty"`
}

// DatabaseFacts are what a node sees of PostgreSQL. A cold one has only Version and Free.
type DatabaseFacts struct {
	Version string `json:"version"`
	// Settings are those with which a client's session begins. Digests stand for the values that may be secret.
	Settings map[string]string `json:"settings,omitempty"`
	Digests  map[string]string `json:"digests,omitempty"`
	// HBA are the owner's rules in order, less any option that may be secret. HBADigests stand for all the options of each.
	HBA        []string `json:"hba,omitempty"`
	HBADigests []string `json:"hba_digests,omitempty"`
	Ident      []string `json:"ident,omitempty"`
	// Installed are the extensions of any database, and Available those that the host has files for, at ExtensionVersions.
	Installed         []string          `json:"installed,omitempty"`
	Available         []string          `json:"available,omitempty"`
	ExtensionVersions map[string]string `json:"extension_versions,omitempty"`
	// Collations has the host's version of each in use. Outdated are those whose indexes were made with another.
	Collations map[string]string `json:"collations,omitempty"`
	Outdated   []string          `json:"outdated,omitempty"`
	// Lacking are the locales, libraries and dictionaries that a database needs and the host does not have.
	Lacking []string `json:"lacking,omitempty"`
	// Unread are the databases that could not be looked at, each with the reason.
	Unread []string `json:"unread,omitempty"`
	// TimeZones has a sum of each zone's rules. ChosenZones are those that a role or a database sets.
	TimeZones   map[string]string `json:"time_zones,omitempty"`
	ChosenZones []string          `json:"chosen_zones,omitempty"`
	// Certificates is the chain that clients are shown, and ClientAuthorities those that vouch for clients, in DER.
	Certificates      [][]byte `json:"certificates,omitempty"`
	ClientAuthorities [][]byte `json:"client_authorities,omitempty"`
	ReplayPaused      bool     `json:"replay_paused,omitempty"`
	Tablespaces       bool     `json:"tablespaces,omitempty"`
	Bytes             int64    `json:"bytes"`
	Free              int64    `json:"free_bytes"`
}
