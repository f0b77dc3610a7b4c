// Package restore turns a backup and its WAL into a PostgreSQL data directory
// as of a chosen moment, and proves in a scratch instance that it can.
package restore

import (
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/model"
)

// MarkerFile is in every restored directory until [Release] removes it. Agents
// refuse to run a directory that has it.
const MarkerFile = "failoverd.restored"

// MarkerVersion is the format of the JSON in a [MarkerFile].
const MarkerVersion = 1

// The phases of a restore, in order. Only [Verify] has the last.
const (
	Fetch  = "fetch"
	Replay = "replay"
	Start  = "start"
	Checks = "checks"
)

// Options say what to restore and how. The functions may be nil, and are never
// called at the same time as each other.
type Options struct {
	Target backup.Target
	// BinDir holds PostgreSQL's programs. If empty, those of the backup's major
	// version are looked for.
	BinDir string
	// Owner owns the copy and runs PostgreSQL. Root must give one.
	Owner *backup.Owner
	// RateLimit bounds fetching, in bytes a second. Zero is no limit.
	RateLimit int64
	// Timeline is the number that the copy takes at the end of recovery. Zero
	// means one far above any that the cluster uses. With any other, the copy is to
	// take the original's place, and its subscriptions stay enabled.
	Timeline backup.Timeline
	// AnyTimeline lets the restore leave the target's lineage for a timeline that has the target, as for a
	// moment that an earlier restore in place dropped. It then warns.
	AnyTimeline bool
	// Tablespaces, by OID, go to directories of their own and not into the copy.
	Tablespaces map[string]Tablespace
	// Preload names libraries to load besides those that the backup names: the WAL
	// after it may have the records of an extension that came later.
	Preload []string
	// Planned is called once the target is known to be reachable, before
	// anything is copied.
	Planned func(backup.Summary)
	// Progress counts bytes in Fetch and Replay, and checks in Checks. In Start, total is zero.
	Progress func(phase string, done, total int64)
	Warn     func(error)

	// slack stands in for heartbeatSlack, so that a test's outage can be short.
	slack time.Duration
}

// Result describes a finished restore.
type Result struct {
	Summary backup.Summary
	// Reached is the time of the last commit replayed, or zero if there was none.
	Reached time.Time
	// End is where the copy left the original's history: the end of the last
	// record replayed, and the original's timeline there.
	End backup.Position
	// Timeline is the copy's own, which begins at End.
	Timeline backup.Timeline
	// Left is set if the restore has left the lineage that it was given.
	Left bool
	// Fetch, Replay and Start do not overlap: their sum is the time to the first
	// query on a durable copy.
	Fetch, Replay, Start time.Duration
	// Bytes is the size of the backup's files, and WALBytes of the WAL replayed.
	Bytes, WALBytes int64
	// Port and SocketDir are where the copy listens once it is started.
	Port      int
	SocketDir string
	// Superuser can log in to Database on the copy.
	Superuser, Database string
	// BinDir holds the programs that can run the copy.
	BinDir string
}

// Check is a query that returns one boolean, true to pass. It runs as a role that
// can read every table and change nothing.
type Check struct {
	// An empty Database is postgres.
	Name, Database, SQL string
	// Timeout is ten minutes if zero.
	Timeout time.Duration
}

// VerifyOptions describe a restore test.
type VerifyOptions struct {
	Options
	// The test works in ScratchDir/failoverd-test-NAME.
	ScratchDir, Name string
	Checks           []Check
	// Keep leaves the stopped copy in place, whether or not its checks passed.
	Keep bool
	// LogDir is where a failure's logs are kept.
	LogDir string
}

// Report describes a restore test, as far as it got.
type Report struct {
	Result
	Checks time.Duration
	// Results are manifest, heartbeat and amcheck, then the user's checks.
	Results []model.CheckResult
	// Heartbeat is the time in the copy's heartbeat row.
	Heartbeat time.Time
	// Logs is the file that holds a failure's logs, and Kept the data directory
	// that was left in place.
	Logs, Kept string
}
