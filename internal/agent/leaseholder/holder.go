// Package leaseholder keeps a node's right to write. It holds the node's assignment,
// renews the lease on its epoch, passes each deadline to the guard, and surrenders the epoch.
package leaseholder

import (
	"errors"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// ErrNoLease means that the node may not write just now.
var ErrNoLease = errors.New("waiting for the lease")

// Holder is a node's right to write.
type Holder struct {
	world World
	// began anchors the clock of stamps, which never steps while the agent runs.
	began    time.Time
	epochs   watch.Value[epochs]
	grant    watch.Value[guard.Grant]
	progress watch.Value[progress]
	// gate orders what lets PostgreSQL write against a surrender.
	gate watch.Mutex
}

type epochs struct {
	// fit is the epoch for which the node's data was found good.
	fit fencing.Epoch
	// abandoned is the highest epoch that the node no longer uses, and gaveUp
	// the highest for which that is on disk with every process gone.
	abandoned, gaveUp fencing.Epoch
}

type progress struct {
	lease.Progress
	// stopped holds the stamp still while the primary takes no connections.
	stopped bool
}

// New reads which epoch the node last gave up.
func New(world World) (*Holder, error) {
	h := &Holder{world: world, began: time.Now(), gate: watch.NewMutex()}
	gaveUp, err := world.Disk.LoadGaveUp()
	h.epochs.Set(epochs{abandoned: gaveUp, gaveUp: gaveUp})
	return h, err
}

// GaveUp returns the highest epoch that the node has surrendered.
func (h *Holder) GaveUp() fencing.Epoch { return h.epochs.Get().gaveUp }

// Remaining returns how long the latest lease still runs.
func (h *Holder) Remaining() time.Duration { return h.grant.Get().Deadline.Sub(h.world.Clock.Now()) }

// Stamp is the time that heartbeats and renewals carry.
func (h *Holder) Stamp() time.Time { return h.began.Round(0).Add(time.Since(h.began)) }

// Progress is what a renewal says of the database.
func (h *Holder) Progress() lease.Progress {
	p := h.progress.Get()
	if !p.stopped {
		p.Stamp = h.Stamp()
	}
	return p.Progress
}

// SetStopped says whether the primary takes no connections.
func (h *Holder) SetStopped(stopped bool) {
	h.progress.Update(func(p *progress) bool {
		if stopped && !p.stopped {
			p.Stamp = h.Stamp()
		}
		p.stopped = stopped
		return false
	})
}

// SetFlushed gives a position that covers every commit made before a stamp.
func (h *Holder) SetFlushed(position wal.Position, at time.Time) {
	h.progress.Update(func(p *progress) bool { p.Flushed, p.FlushedAt = position, at; return false })
}

// SetFit starts the renewals of an epoch, or with zero stops them.
func (h *Holder) SetFit(epoch fencing.Epoch) {
	h.epochs.Update(func(s *epochs) bool {
		changed := s.fit != epoch
		s.fit = epoch
		return changed
	})
}

// Holds reports whether the assignment's epoch is this node's to use.
func (h *Holder) Holds(a model.Assignment) bool {
	return a.Holder == h.world.Name && a.Incarnation == h.world.Member.Incarnation &&
		a.Epoch > max(a.Revoked, h.epochs.Get().abandoned)
}

// WithLease runs an action that lets PostgreSQL write. No surrender can finish
// between its check of the lease and the action's end.
func (h *Holder) WithLease(a model.Assignment, action func(guard.Grant) error) error {
	h.gate.Lock()
	defer h.gate.Unlock()
	grant := h.grant.Get()
	// Under suspended terms a person may have vouched that PostgreSQL has stopped, and another node may be the primary.
	if a.Terms.Suspended || !h.Holds(a) {
		return ErrNoLease
	}
	if grant.Epoch != a.Epoch || grant.Terms != a.Terms.Version || grant.Deadline <= h.world.Clock.Now().Add(a.Terms.Lease/4) {
		return ErrNoLease
	}
	return action(grant)
}
