package model

import (
	"strconv"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// Moment says in words where a restore stops.
func Moment(at time.Time, lsn wal.LSN, name string) string {
	switch {
	case !at.IsZero():
		return at.UTC().Format("2006-01-02 15:04:05.999999 UTC")
	case lsn != 0:
		return "LSN " + lsn.String()
	case name != "":
		return "the restore point " + strconv.Quote(name)
	}
	return "the latest moment"
}

// NewestBackup is the database of which a repository has a service's newest backup.
type NewestBackup struct {
	// SystemID is empty if it has no backup of the service.
	SystemID wal.SystemID `json:"system_id,omitempty"`
	// Timeline is the highest of which there is any trace.
	Timeline wal.Timeline `json:"timeline,omitempty"`
	BackedUp time.Time    `json:"backed_up,omitzero"`
	// OtherKey is set if that backup was written under another key than the repository was opened with.
	OtherKey bool `json:"other_key,omitempty"`
}

// ServiceRecord is what only the servers know of a database, and a rebuild needs. Its JSON is a stored format.
type ServiceRecord struct {
	Epoch     fencing.Epoch `json:"epoch"`
	Ownership Ownership     `json:"custody,omitzero"`
}

// FoundBackups is what a node has found of its service in one repository. Its JSON is a stored format.
type FoundBackups struct {
	Repository RepositoryName `json:"repository"`
	NewestBackup
	// Places are those of the topology that the node went by.
	Places string `json:"places"`
	// Error says why that is not known.
	Error string `json:"error,omitempty"`
}

// BackupPlan is all that is needed to find a service's backups, but the key.
type BackupPlan struct {
	Spec     BackupSpec   `json:"spec"`
	SystemID wal.SystemID `json:"system_id"`
	Lineage  wal.Lineage  `json:"lineage"`
	// BackedUp is when the newest backup in each repository began.
	BackedUp map[RepositoryName]time.Time `json:"backed_up,omitempty"`
}

// Archiving tells an agent where its node's log goes.
type Archiving struct {
	Spec BackupSpec `json:"spec"`
	// BackedUp is when the newest backup in each repository began.
	BackedUp map[RepositoryName]time.Time `json:"backed_up,omitempty"`
	// Doubted is when a restore test last failed, after which the repositories are checked.
	Doubted time.Time `json:"doubted,omitzero"`
}

// ArchiveReport is how a node's archiving to one repository is going.
type ArchiveReport struct {
	Repository RepositoryName `json:"repository"`
	// Trouble says why the log is not reaching the repository.
	Trouble string `json:"trouble,omitempty"`
	// Broken says why the repository needs a newer backup than the one that began at AsOf.
	Broken string    `json:"broken,omitempty"`
	AsOf   time.Time `json:"as_of,omitzero"`
	// Damage names what could not be mended in the repository.
	Damage string `json:"damage,omitempty"`
	// Backlog is the log that the repository lacks, and Waited how long there has been work and no progress.
	Backlog uint64   `json:"backlog_bytes,omitempty"`
	Waited  Duration `json:"waited_seconds,omitempty"`
}
