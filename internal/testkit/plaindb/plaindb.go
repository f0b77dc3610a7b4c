// Package plaindb is what the models of an agent's instance have in common: a database
// with no configuration files, backups or owner, which therefore needs no housekeeping.
package plaindb

import (
	"context"
	"errors"
	"time"

	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/agent/rejoin"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
)

// Database is embedded in a model of an instance.
type Database struct{ overrides reconcile.SyncOverrides }

// HasStrays finds none, since nobody starts it by hand.
func (*Database) HasStrays() (bool, error) { return false, nil }

// ForgetTimeline has no history file to remove.
func (*Database) ForgetTimeline(wal.Timeline) error { return nil }

// DropReservations has no history file to remove.
func (*Database) DropReservations() error { return nil }

// HasRestored is false, since there are no backups.
func (*Database) HasRestored(context.Context, wal.Timeline) bool { return false }

// UseRestored fails.
func (*Database) UseRestored(context.Context, wal.Timeline) error { return errors.ErrUnsupported }

// Rejoining is false, since a rewind is one step.
func (*Database) Rejoining() bool { return false }

// HalfRewound is false, since a rewind is one step.
func (*Database) HalfRewound(model.Assignment) bool { return false }

// Work shows none.
func (*Database) Work(int) uint64 { return 0 }

// LastWords are none.
func (*Database) LastWords() string { return "" }

// Disconnect has no connection to end.
func (*Database) Disconnect() {}

// OwnTrouble is false, since a server that works always answers the agent.
func (*Database) OwnTrouble(context.Context, error) bool { return false }

// HandleOwnership leaves it to the agent.
func (*Database) HandleOwnership(context.Context, *reconcile.Reconciler, reconcile.Pass) (bool, error) {
	return false, nil
}

// UndoOverrides finds none.
func (*Database) UndoOverrides(context.Context, reconcile.Pass) {}

// SynchronizesSlots is false, since there are no logical slots.
func (*Database) SynchronizesSlots(model.Assignment) bool { return false }

// SetFollowers has no slot to hold back.
func (*Database) SetFollowers([]model.MemberName) {}

// CommandHangs is false, since there is no restore_command.
func (*Database) CommandHangs(reconcile.Pass) bool { return false }

// CatchUp has no archive to read.
func (*Database) CatchUp(context.Context, reconcile.Pass, admin.Observation, time.Duration) model.CatchUp {
	return model.CatchUp{}
}

// EndCatchUp has nothing to end.
func (*Database) EndCatchUp() {}

// StayCold fails, since there are no backups.
func (*Database) StayCold(reconcile.Pass) error { return errors.ErrUnsupported }

// Unwaiting finds no file.
func (*Database) Unwaiting(context.Context) (string, error) { return "", nil }

// Reload has no file to read.
func (*Database) Reload(context.Context) error { return nil }

// LimitsTooLow finds none.
func (*Database) LimitsTooLow(context.Context) ([]string, error) { return nil, nil }

// ClearReplay finds nothing in the way.
func (*Database) ClearReplay(context.Context) (admin.Obstacle, error) {
	return admin.NoObstacle, nil
}

// SyncOverrides are never set.
func (d *Database) SyncOverrides() *reconcile.SyncOverrides { return &d.overrides }

// Rewind is a rejoiner that needs one step, and whose primary keeps all its log.
type Rewind func(context.Context) (rejoin.Outcome, error)

// Step rewinds.
func (r Rewind) Step(ctx context.Context) (rejoin.Outcome, error) { return r(ctx) }

// Abandon fails.
func (Rewind) Abandon(model.KeptOrigin) (rejoin.Outcome, error) {
	return rejoin.Outcome{}, errors.ErrUnsupported
}

// MayAbandon fails.
func (Rewind) MayAbandon() error { return errors.ErrUnsupported }

// Need finds that the primary has the rest.
func (Rewind) Need(_ context.Context, from wal.LSN) (rejoin.Need, error) {
	return rejoin.Need{At: from}, nil
}

// Touched is false.
func (Rewind) Touched() bool { return false }

// Finish has nothing left to do.
func (Rewind) Finish(context.Context) (string, error) { return "", nil }

// Done has nothing left to do.
func (Rewind) Done() error { return nil }
