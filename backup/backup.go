// Package backup is what every backup engine shares: what a backup and a catalog are, what
// an engine and a store must do, and how a restore is planned along a lineage.
package backup

import (
	"errors"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

type (
	// LSN is a byte offset in the WAL.
	LSN = wal.LSN
	// Timeline numbers a branch of a database's history.
	Timeline = wal.Timeline
	// Position is an offset on a timeline.
	Position = wal.Position
	// Lineage lists the timelines that lead to a database's present.
	Lineage = wal.Lineage
	// SystemID is the identifier that initdb gives a database and all its copies.
	SystemID = wal.SystemID
)

// The errors that callers can tell apart with [errors.Is].
var (
	ErrNotFound    = errors.New("not found")
	ErrExists      = errors.New("already exists")
	ErrLocked      = errors.New("locked against deletion")
	ErrConflict    = errors.New("already archived with different content")
	ErrDamaged     = errors.New("damaged")
	ErrWrongKey    = errors.New("wrong key")
	ErrUnreachable = errors.New("the target cannot be reached")
	// ErrBadPage and ErrInterrupted are faults of the server that is backed up. It was stopped or promoted, for the second.
	ErrBadPage     = errors.New("the database has a damaged page")
	ErrInterrupted = errors.New("the backup was interrupted")
)

// ID names a base backup. It is the same in every repository that holds it.
type ID string

// Backup describes a complete base backup.
type Backup struct {
	ID      ID        `json:"id"`
	Node    string    `json:"node"`
	Start   Position  `json:"start"`
	Stop    Position  `json:"stop"`
	Started time.Time `json:"started"`
	// Finished is the earliest target time that the backup can serve.
	Finished    time.Time `json:"finished"`
	Bytes       int64     `json:"bytes"`
	StoredBytes int64     `json:"stored_bytes"`
	// PostgresVersion is the major version.
	PostgresVersion int `json:"postgres_version"`
	// Verified says that the backup has passed a restore test, and is not damaged.
	Verified bool `json:"verified"`
	// Damaged says that a part of it, or the WAL that makes it consistent, cannot be used.
	Damaged bool `json:"damaged,omitempty"`
}

// Window is a span in which every moment, both ends included, can be restored.
type Window struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Backup is the oldest backup that serves the window.
	Backup ID `json:"backup"`
}

// Holds reports whether a moment lies in the window.
func (w Window) Holds(moment time.Time) bool { return !moment.Before(w.From) && !moment.After(w.To) }

// Gap is a run of missing segments.
type Gap struct {
	// After is the last moment known to lie before the gap.
	After time.Time `json:"after"`
	First string    `json:"first"`
	Last  string    `json:"last"`
}

// Damage is an object that no restore can use.
type Damage struct {
	// Object is its name in the archive.
	Object string `json:"object"`
	// Backup is set if it is a backup's manifest or part.
	Backup  ID     `json:"backup,omitempty"`
	Problem string `json:"problem"`
}

func (d Damage) String() string { return d.Object + ": " + d.Problem }

// Catalog says what can be restored along one lineage. Its lists are oldest
// first.
type Catalog struct {
	SystemID SystemID `json:"system_id"`
	// Timeline is the last of the lineage.
	Timeline Timeline `json:"timeline,omitempty"`
	Backups  []Backup `json:"backups"`
	// Windows can be restored with the repository and the key alone.
	Windows []Window `json:"windows"`
	// GuidedWindows take their place while the history file is lost, and need the lineage to be given.
	GuidedWindows []Window `json:"-"`
	Gaps          []Gap    `json:"gaps"`
	// Damage has at most 100 entries, and one for each backup. No window counts on any of it.
	Damage []Damage `json:"damage,omitempty"`
	// WALBytes is the room that the archived WAL takes in the repository.
	WALBytes int64 `json:"wal_bytes"`
	// WorstReplayBytes is the most WAL that any moment of the windows needs
	// replayed.
	WorstReplayBytes int64 `json:"worst_replay_bytes"`
}

// SettingsFile is in the data of a backup. It has the settings that the server ran
// with and that a copy needs, whether they came from a file or the command line.
const SettingsFile = "failoverd.settings"

// Settings are values of PostgreSQL's settings, by name.
type Settings map[string]string
