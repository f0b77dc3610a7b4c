package backup

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"

	"github.com/jackc/pgx/v5"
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

// Segments are the files of WAL that are not history files.
func (s Summary) Segments() []string { return slices.DeleteFunc(slices.Clone(s.WAL), wal.IsHistory) }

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

// Database is a running server on this host, primary or standby.
type Database struct {
	Node string
	// Connect opens a superuser's session.
	Connect func(context.Context) (*pgx.Conn, error)
	// SwitchWAL asks the primary to end its segment. It is used only on a standby,
	// which otherwise waits for that to happen.
	SwitchWAL func(context.Context) error
}

// TakeOptions adjusts [Take].
type TakeOptions struct {
	// Workers is how many files are read at once; zero for one per core. At most
	// six are used.
	Workers int
	// Progress, if set, is told of the bytes read, by one goroutine at a time.
	Progress func(done, total int64)
}

// Outcome is what became of a backup in one repository.
type Outcome struct {
	Repository string
	Backup     Backup
	Err        error
}

// Store holds a repository's objects under keys whose parts are separated by
// slashes. Every method is safe for concurrent use, also from several hosts, and
// returns when its context ends.
type Store interface {
	// Put creates an object, whole and durably or not at all. If the key is taken
	// it changes nothing and returns [ErrExists]. The caller never changes data
	// afterwards.
	Put(ctx context.Context, key string, data []byte) error
	// Get returns an object's first limit bytes, or [ErrNotFound].
	Get(ctx context.Context, key string, limit int) ([]byte, error)
	// List returns, in no particular order, every object at any depth in a folder,
	// whose name ends in a slash. A listing that is not complete is an error.
	List(ctx context.Context, folder string) ([]Object, error)
	// Folders returns the names of the folders directly below a folder.
	Folders(ctx context.Context, folder string) ([]string, error)
	// Delete removes an object, or returns [ErrLocked] and leaves it readable. A
	// key that does not exist is no error.
	Delete(ctx context.Context, key string) error
}

// Object is an entry in a listing.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
}
