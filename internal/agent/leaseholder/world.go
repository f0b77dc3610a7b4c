package leaseholder

import (
	"context"
	"log/slog"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// World is what a holder acts on.
type World struct {
	Name        model.MemberName
	Member      lease.Member
	Assignments *Assignments
	// Fault is the one that a drill has put on this host, if any.
	Fault *watch.Value[model.FaultKind]
	// IsCaretaker is set in the process that keeps a stopped agent's place.
	IsCaretaker bool
	// Wake is raised when the reconciler should look again at once.
	Wake  watch.Signal
	Log   *slog.Logger
	Clock Clock
	Disk  Disk
	Guard Guard
	// Link returns the way to a grantor.
	Link func(a model.Assignment, grantor model.MemberName) lease.Link
	// EndStrays ends the processes of the service's database that have no guard, and latches its directory.
	EndStrays func(context.Context, model.Assignment) error
}

// Clock is a host's monotonic clock. Sleep is like [watch.Sleep].
type Clock interface {
	Now() fencing.Instant
	Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool
}

// Disk holds what a node must not forget. A save is durable once it has returned.
type Disk interface {
	LoadAssignment() (_ model.Assignment, found bool, _ error)
	SaveAssignment(model.Assignment) error
	LoadGaveUp() (fencing.Epoch, error)
	SaveGaveUp(fencing.Epoch) error
}

// Guard ends PostgreSQL with its lease. See [guard.Client].
type Guard interface {
	Running() bool
	Status(context.Context) (guard.Status, error)
	Arm(context.Context, guard.Grant) error
	Stop(context.Context, guard.StopMode) error
	Kill(context.Context) error
}
