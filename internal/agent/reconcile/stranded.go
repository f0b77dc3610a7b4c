package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/agent/rejoin"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// lookEvery is how often a standby that does not stream asks the primary for its log.
	lookEvery = time.Second
	// strandedAfter gives a restore_command time to bring what the primary lacks.
	strandedAfter = 5 * time.Second
	lookTimeout   = time.Minute
)

// rejoining is what the reconciler remembers of a standby that does not stream.
type rejoining struct {
	epoch fencing.Epoch
	// look runs apart from the reconciler, since a failover must not wait for a dead primary's answer.
	look   *look
	looked fencing.Instant
	// need is the last answer, which has been the same since a moment.
	need  rejoin.Need
	since fencing.Instant
	// stuck says why a stranded standby is not cloned again.
	stuck error
}

type look struct {
	cancel context.CancelFunc
	done   chan struct{}
	need   rejoin.Need
	err    error
	ended  fencing.Instant
}

func (r *rejoining) forget() {
	if r.look != nil {
		r.look.cancel()
		<-r.look.done
	}
	*r = rejoining{}
}

// stranded reports whether the primary has just said again, as it has for a
// while, that it lacks the log which the standby needs next.
func (r *rejoining) stranded(ctx context.Context, clock leaseholder.Clock, node Rejoiner, replayed wal.LSN) bool {
	now := clock.Now()
	if r.looked = cmp.Or(r.looked, now); r.look == nil {
		if now.Sub(r.looked) >= lookEvery {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookTimeout)
			l, from := &look{cancel: cancel, done: make(chan struct{})}, max(replayed, r.need.At)
			r.look = l
			go func() {
				defer close(l.done)
				defer cancel()
				l.need, l.err = node.Need(ctx, from)
				l.ended = clock.Now()
			}()
		}
		return false
	}
	if !watch.Closed(r.look.done) {
		return false
	}
	l := r.look
	if r.look, r.looked = nil, now; l.err != nil || l.need != r.need {
		r.need, r.since, r.stuck = l.need, now, nil
		return false
	}
	return r.need.Gone && now.Sub(r.since) >= strandedAfter && now.Sub(l.ended) < lookEvery
}

// leaveIfStranded looks at a running standby. The observation is empty if it takes no connections.
func (r *Reconciler) leaveIfStranded(ctx context.Context, p Pass, observed admin.Observation) (stranded bool, err error) {
	node, j := r.rejoiner(p), &r.rejoining
	if observed.Streaming && observed.Position.Timeline == p.Lineage.Current() {
		if err := node.Done(); err != nil {
			return true, err
		}
	}
	replayed := wal.Position{Timeline: observed.Position.Timeline, LSN: observed.Replayed}
	if observed.Streaming || rejoinHold(p) != "" || j.epoch != p.Epoch || (replayed.Timeline != 0 && !p.Lineage.Contains(replayed)) {
		j.forget()
		j.epoch = p.Epoch
		return false, nil
	}
	if j.stranded(ctx, r.Clock, node, observed.Replayed) {
		if j.stuck = node.MayAbandon(); j.stuck == nil {
			if err := r.Lease.StopAll(ctx, p.Assignment); err != nil {
				return true, err
			}
			if now := r.Assignments.Get(); now.Revoked >= p.Epoch || now.Paused {
				return true, p.Is(model.PhaseStarting, "its data is needed after all")
			}
			why := fmt.Sprintf("%s no longer has the log from %s on", p.Holder, j.need.At)
			if _, err := node.Abandon(model.KeptOrigin{Why: why, Counted: true}); err != nil {
				return true, err
			}
			return true, p.Is(model.PhaseRejoining, "it will clone %s", p.Holder)
		}
	}
	if j.stuck != nil {
		return true, fmt.Errorf("%s no longer has the log from %s on, so it must be cloned again, but %w", p.Holder, j.need.At, j.stuck)
	}
	return false, nil
}
