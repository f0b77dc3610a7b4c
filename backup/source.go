package backup

import (
	"context"
	"io"
	"time"
)

// Source is somewhere to restore from.
type Source interface {
	// Catalog lists what can be restored. An empty lineage stands for that of the
	// highest timeline.
	Catalog(context.Context, Lineage) (Catalog, error)
	// Plan checks the key and that the target can be reached, and copies nothing.
	Plan(context.Context, Target) (Plan, error)
}

// Target is where a restore stops. At most one of Time, LSN and Name is set;
// with none, it is the latest moment.
type Target struct {
	Time time.Time
	LSN  LSN
	// Name is that of a restore point.
	Name string
	// Lineage is the history to follow; empty for that of the highest timeline.
	Lineage Lineage
}

// Summary says what a restore will read.
type Summary struct {
	Repository string
	Backup     Backup
	// Timeline is the one to recover along.
	Timeline Timeline
	// WAL lists the history files, then every segment needed, in order.
	WAL          []string
	SegmentBytes int64
	// End is the time of the last commit that those segments hold.
	End time.Time
	// Settings are what the database's nodes have run with since the backup, as far as that is recorded.
	Settings []Settings
	// Detours say what damage the plan has gone round so far, besides what [ExtractOptions] is warned of.
	Detours []string
}

// Plan fetches what one restore needs.
type Plan interface {
	Summary() Summary
	// Extract writes the base backup into dir, verifying every checksum, and
	// writes nowhere else: tablespaces and configuration go inside it. The caller
	// syncs the result.
	Extract(ctx context.Context, dir string, options ExtractOptions) error
	// FetchWAL writes and verifies a segment or a history file. After an error, what
	// it wrote must be thrown away. It is safe for concurrent use.
	FetchWAL(ctx context.Context, name string, w io.Writer) error
}

// ExtractOptions adjusts [Plan.Extract]. Every field is optional, and the
// functions may be called concurrently.
type ExtractOptions struct {
	// Workers is how many objects are unpacked at once; zero for one per core.
	Workers int
	// Throttle is called before bytes are written, and may wait.
	Throttle func(ctx context.Context, bytes int) error
	// Progress is told of each increment.
	Progress func(bytes int64)
	// Tablespaces are empty directories, by OID, that a plan may put those in instead.
	Tablespaces map[string]string
	// Owner is given everything that is made.
	Owner *Owner
	// Warn is told of an object that had to come from another repository.
	Warn func(error)
}

// Owner is a user and group of the operating system.
type Owner struct{ UID, GID int }
