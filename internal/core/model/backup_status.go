package model

import (
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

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
