package reconcile

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/agent/rejoin"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
)

// Instance is a node's PostgreSQL. It does what it is told, and takes no decision that bears on who writes.
// Only Checkpoint is called from more than one goroutine.
type Instance interface {
	DataDirectory
	Server
	Housekeeping
}

// DataDirectory is the node's data. See [postgres.Instance] for the methods that have no comment.
type DataDirectory interface {
	// Locate finds the programs and directories.
	Locate(model.Node) error
	// Examine reports whether it is empty. It fails with [ErrForeign] if it is not the agent's to use.
	Examine(service model.ServiceName) (empty bool, err error)
	// HasStrays reports whether any process runs in it.
	HasStrays() (bool, error)
	Control(context.Context) (postgres.Control, error)
	Reaches(ctx context.Context, control postgres.Control, end wal.LSN) (bool, error)
	Lineage(wal.Timeline) (wal.Lineage, error)
	SetLatch() error
	ClearLatch() error
	ReserveTimeline(current, next wal.Timeline) error
	ForgetTimeline(next wal.Timeline) error
	DropReservations() error
	Init(context.Context) error
	// CloneHolder fills an empty directory, and calls begins once the copy is under way.
	CloneHolder(ctx context.Context, a model.Assignment, begins func()) error
	// HasRestored reports whether a copy that was restored onto a timeline waits beside the data.
	HasRestored(context.Context, wal.Timeline) bool
	// UseRestored puts that copy in place of the stopped data, which it keeps.
	UseRestored(context.Context, wal.Timeline) error
	// Rejoiner starts on nothing if hold gives a reason, and tells doing of work that may take long.
	Rejoiner(a model.Assignment, hold string, doing func(what string)) Rejoiner
	// Rejoining reports whether a rejoin has begun and not ended.
	Rejoining() bool
	// HalfRewound reports whether the data is no longer what the node had when it diverged.
	HalfRewound(a model.Assignment) bool
}

// Server is the postmaster, and the agent's session with it.
type Server interface {
	// Prepare writes the configuration for a start. Nothing may run.
	Prepare(context.Context, model.Assignment) error
	// Start runs it under a guard. Without commands, it has no restore_command or recovery_end_command.
	Start(ctx context.Context, grant guard.Grant, withoutCommands bool) error
	// Interrupt asks for a clean stop, of which the guard is not told.
	Interrupt(postmaster int) error
	Accepting(postmaster int) bool
	// Work is a number that changes while a start or a stop gets on.
	Work(postmaster int) uint64
	// LastWords ends a sentence with what its log last complained of.
	LastWords() string
	// Observe asks where it stands. After a success there is a Session, until Disconnect.
	Observe(context.Context) (admin.Observation, error)
	Session() Session
	Disconnect()
	// OwnTrouble reports whether an error is only that of the agent's session, in a server that works.
	OwnTrouble(context.Context, error) bool
	Heartbeat(ctx context.Context, epoch fencing.Epoch, stamp time.Time) error
	Checkpoint(context.Context) error
}

// Housekeeping is the care of configuration files, slots, the archive and the owner's own setup.
type Housekeeping interface {
	// HandleOwnership handles a database that is not, or not yet, the agent's to run.
	HandleOwnership(context.Context, *Reconciler, Pass) (handled bool, err error)
	// UndoOverrides takes back what somebody has just set over the agent's settings.
	UndoOverrides(context.Context, Pass)
	// SyncOverrides is shared with the reconciler, which may change it.
	SyncOverrides() *SyncOverrides
	// Maintain brings the settings, slots and roles of a server that has a Session up to date.
	Maintain(context.Context, Pass)
	// Repoint takes the place of Maintain for a server that the agent cannot query.
	Repoint(context.Context, Pass) error
	// SynchronizesSlots reports whether logical slots wait for the standbys given to SetFollowers.
	SynchronizesSlots(model.Assignment) bool
	SetFollowers([]model.MemberName)
	// CommandHangs reports whether a standby has waited too long for one run of restore_command.
	CommandHangs(Pass) bool
	// CatchUp takes one step in fetching what a standby lacks from the archive, until EndCatchUp.
	CatchUp(ctx context.Context, p Pass, observed admin.Observation, patience time.Duration) model.CatchUp
	EndCatchUp()
	// StayCold says what a node with no data could restore.
	StayCold(Pass) error
	// Describe adds its warnings to the findings of a pass, and takes note of them.
	Describe(Pass)
}

// SyncOverrides are settings of other people's that keep commits from waiting for a standby.
type SyncOverrides struct {
	// Undone is set if one that the agent has taken back may have let commits return with no standby's word.
	Undone bool
	// File has one that is in force.
	File string
}

// Session is a connection to a running server. See [admin.Session].
type Session interface {
	Promote(context.Context) error
	Senders(context.Context) (senders []admin.Sender, awaiting string, err error)
	OldestWaiter(context.Context) (xid string, err error)
	Unwaiting(context.Context) (file string, err error)
	Reload(context.Context) error
	Settled(context.Context) (bool, error)
	LimitsTooLow(context.Context) ([]string, error)
	ClearReplay(context.Context) (admin.Obstacle, error)
}

// Rejoiner makes a node that has left its primary's history able to follow again. See [rejoin.Node].
type Rejoiner interface {
	Step(context.Context) (rejoin.Outcome, error)
	Abandon(model.KeptOrigin) (rejoin.Outcome, error)
	MayAbandon() error
	Need(ctx context.Context, from wal.LSN) (rejoin.Need, error)
	Touched() bool
	Finish(context.Context) (waiting string, err error)
	Done() error
}
