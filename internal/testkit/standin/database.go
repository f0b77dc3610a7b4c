//go:build linux

package standin

import (
	"context"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/agent/rejoin"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/testkit/plaindb"
)

const (
	// promotion is about what PostgreSQL takes from the request to its first commit.
	promotion = 100 * time.Millisecond

	systemID wal.SystemID = "7000000000000000001"
	// logEnd is where every log ends, since nothing is written.
	logEnd wal.LSN = 0x3000000
)

// database stands for an instance with no data, and for its guard.
type database struct {
	plaindb.Database
	name        model.MemberName
	assignments *leaseholder.Assignments
	grantor     *lease.Grantor
	tell        func(Event)
	state       watch.Value[state]
}

type state struct {
	// timeline is zero for an empty directory, and reserved that of the next promotion.
	timeline, reserved wal.Timeline
	unlatched          bool
	// grant has run out while nothing runs.
	grant guard.Grant
	// writesFrom is zero for a standby, and written the last epoch in which it has committed.
	writesFrom fencing.Instant
	written    fencing.Epoch
}

func (d *database) change(edit func(*state)) error {
	d.state.Update(func(s *state) bool { edit(s); return false })
	return nil
}

func (d *database) Running() bool { return monotonic.Now() < d.state.Get().grant.Deadline }

func (d *database) writes() bool {
	from := d.state.Get().writesFrom
	return from != 0 && monotonic.Now() >= from && d.Running()
}

func (d *database) Status(context.Context) (guard.Status, error) {
	if !d.Running() {
		return guard.Status{}, guard.ErrNotRunning
	}
	return guard.Status{Grant: d.state.Get().grant}, nil
}

func (d *database) Arm(_ context.Context, grant guard.Grant) (err error) {
	d.tell(Event{Kind: Extended, Service: d.assignments.Get().Service, Epoch: grant.Epoch, At: monotonic.Now(), Deadline: grant.Deadline})
	d.state.Update(func(s *state) bool { s.grant, err = s.grant.Amend(grant, monotonic.Now()); return false })
	return err
}

func (d *database) Start(_ context.Context, grant guard.Grant, _ bool) error {
	return d.change(func(s *state) {
		if s.grant, s.writesFrom = grant, 0; s.unlatched {
			s.writesFrom = monotonic.Now()
		}
	})
}

func (d *database) stop() error { return d.change(func(s *state) { s.grant = guard.Grant{} }) }

func (d *database) Stop(context.Context, guard.StopMode) error { return d.stop() }
func (d *database) Kill(context.Context) error                 { return d.stop() }
func (d *database) Interrupt(int) error                        { return d.stop() }
func (d *database) Accepting(int) bool                         { return d.Running() }

func (d *database) SetLatch() error   { return d.change(func(s *state) { s.unlatched = false }) }
func (d *database) ClearLatch() error { return d.change(func(s *state) { s.unlatched = true }) }

func (d *database) EndStrays(context.Context, model.Assignment) error { return d.SetLatch() }

func (d *database) Locate(model.Node) error { return nil }

func (d *database) Examine(model.ServiceName) (bool, error) { return d.state.Get().timeline == 0, nil }

func (d *database) Control(context.Context) (postgres.Control, error) {
	return postgres.Control{SystemID: systemID, Timeline: d.state.Get().timeline}, nil
}

func (d *database) Reaches(context.Context, postgres.Control, wal.LSN) (bool, error) {
	return true, nil
}

func (d *database) Lineage(wal.Timeline) (wal.Lineage, error) {
	lineage := slices.Clone(d.assignments.Get().Lineage)
	if last := len(lineage) - 1; last > 0 {
		lineage[last].LSN = logEnd
	}
	return lineage, nil
}

func (d *database) moveTo(timeline wal.Timeline) error {
	return d.change(func(s *state) { s.timeline = timeline })
}

func (d *database) Init(context.Context) error { return d.moveTo(1) }

func (d *database) CloneHolder(_ context.Context, a model.Assignment, _ func()) error {
	return d.moveTo(a.Lineage.Current())
}

func (d *database) Rejoiner(a model.Assignment, hold string, _ func(string)) reconcile.Rejoiner {
	return plaindb.Rewind(func(context.Context) (rejoin.Outcome, error) {
		if hold != "" {
			return rejoin.Outcome{Waiting: hold}, nil
		}
		return rejoin.Outcome{Follows: true}, d.moveTo(a.Lineage.Current())
	})
}

func (d *database) ReserveTimeline(_, next wal.Timeline) error {
	return d.change(func(s *state) { s.reserved = next })
}

func (d *database) Promote(context.Context) error {
	return d.change(func(s *state) { s.timeline, s.writesFrom = s.reserved, monotonic.Now().Add(promotion) })
}

// Observe has a standby stream for as long as its primary renews the lease.
func (d *database) Observe(context.Context) (admin.Observation, error) {
	observed := admin.Observation{InRecovery: !d.writes(), Position: wal.Position{Timeline: d.state.Get().timeline, LSN: logEnd}}
	if a := d.assignments.Get(); observed.InRecovery {
		last := d.grantor.Last(a.Service)
		if !a.Terms.Leased() {
			last.Epoch, last.At, last.FlushedAt = a.Epoch, monotonic.Now(), time.Now()
		}
		observed.Replayed, observed.Heartbeat = logEnd, admin.Beat{Stamp: last.FlushedAt, Epoch: last.Epoch}
		observed.Streaming = a.Holder != d.name && last.Epoch == a.Epoch && monotonic.Now().Sub(last.At) < a.Failover.Lease.Std()
	}
	return observed, nil
}

func (d *database) Heartbeat(_ context.Context, epoch fencing.Epoch, _ time.Time) error {
	if d.state.Get().written != epoch {
		d.tell(Event{Kind: Writing, Service: d.assignments.Get().Service, Epoch: epoch, At: monotonic.Now()})
	}
	return d.change(func(s *state) { s.written = epoch })
}

func (d *database) Senders(context.Context) (senders []admin.Sender, awaiting string, _ error) {
	a := d.assignments.Get()
	for _, name := range a.Terms.Standbys {
		senders = append(senders, admin.Sender{Node: name, Flushed: logEnd, Awaited: name == a.Sync.Node})
	}
	return senders, reconcile.Awaited(a), nil
}

// Maintain has a standby follow its primary onto a new timeline.
func (d *database) Maintain(_ context.Context, p reconcile.Pass) {
	if p.Found.Streaming && p.Writing {
		_ = d.moveTo(p.Lineage.Current()) // It cannot fail.
	}
}

func (d *database) Session() reconcile.Session                      { return d }
func (d *database) Settled(context.Context) (bool, error)           { return true, nil }
func (d *database) OldestWaiter(context.Context) (string, error)    { return "", nil }
func (d *database) Checkpoint(context.Context) error                { return nil }
func (d *database) Prepare(context.Context, model.Assignment) error { return nil }
func (d *database) Repoint(context.Context, reconcile.Pass) error   { return nil }
func (d *database) Describe(reconcile.Pass)                         {}
