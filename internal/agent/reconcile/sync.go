package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

const (
	// maxStall is the longest that commits wait for a standby which confirms nothing new, if the lease is longer.
	maxStall = 5 * time.Second
	// closeBytes is how far behind a standby may be for commits to begin waiting for it.
	closeBytes = 16 << 20
)

// Awaited is the node's synchronous_standby_names. A strict standby has it too,
// so that its first commit after a promotion already waits.
func Awaited(a model.Assignment) string {
	if a.Sync.Node == "" && a.Database.Durability != model.SyncStrict {
		return ""
	}
	return postgres.Awaiting(a.Sync.Node)
}

// following is what a primary remembers of its standbys.
type following struct {
	standbys map[model.MemberName]follower
	// version is that of the choice of a synchronous standby, which has been waited on since.
	version uint64
	since   fencing.Instant
	// inEffect is when the setting was first seen to hold, and from where the log
	// stood once every commit was sure to wait.
	inEffect fencing.Instant
	from     wal.LSN
	proven   bool
}

type follower struct {
	flushed wal.LSN
	// moved is when it last confirmed something new, or everything.
	moved fencing.Instant
}

// waiter is the oldest commit that waits for a standby.
type waiter struct {
	xid           string
	since, looked fencing.Instant
}

// watchStandbys reports which standbys keep up, and whether the synchronous one has every commit.
func (r *Reconciler) watchStandbys(ctx context.Context, p Pass) error {
	syncsSlots, overrides := r.Instance.SynchronizesSlots(p.Assignment), r.Instance.SyncOverrides()
	if !p.Database.Durability.Waits() && !syncsSlots {
		*overrides = SyncOverrides{}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	senders, setting, err := r.Instance.Session().Senders(ctx)
	if err != nil {
		return err
	}
	if err := r.checkCommitsWait(ctx, p); err != nil {
		return err
	}
	f, now, end := &r.primary.following, r.Clock.Now(), p.Found.Position.LSN
	if f.standbys == nil || f.version != p.Sync.Version {
		*f = following{standbys: map[model.MemberName]follower{}, version: p.Sync.Version, since: now}
	} else if r.primary.well == 0 {
		f.since = now // The standbys could not connect while it was down.
	}
	report := model.SyncReport{Version: p.Sync.Version}
	inEffect := p.Sync.Node != "" && setting == Awaited(p.Assignment) && overrides.File == ""
	for _, sender := range senders {
		// A sender that has not read the new setting yet could still release commits.
		inEffect = inEffect && (sender.Node == p.Sync.Node || !sender.Awaited)
		if !slices.Contains(p.Nodes, sender.Node) {
			continue
		}
		if sender.Flushed != f.standbys[sender.Node].flushed || sender.Flushed >= end {
			f.standbys[sender.Node] = follower{sender.Flushed, now}
		}
		if now.Sub(f.standbys[sender.Node].moved) < time.Second && sender.Flushed+closeBytes >= end && f.since != now {
			report.Close = append(report.Close, sender.Node)
		}
	}
	slices.Sort(report.Close)
	stall := min(maxStall, p.Failover.Lease.Std())
	report.Stalled = p.Sync.Node != "" && now.Sub(max(f.since, f.standbys[p.Sync.Node].moved)) > stall
	if overrides.Undone {
		// The servers must hear of it, however soon it is over.
		inEffect, overrides.Undone = false, p.Sync.Lossless
	}
	report.Proven = r.prove(p, inEffect)
	if report.Hanging, err = r.hanging(ctx, p, stall); err != nil {
		return err
	}
	p.Found.Sync = report

	if syncsSlots && f.since != now {
		stalled := func(node model.MemberName) bool { return now.Sub(f.standbys[node].moved) > stall }
		r.Instance.SetFollowers(slices.DeleteFunc(slices.Clone(p.Nodes), stalled))
	}
	return nil
}

// hanging reports whether one commit has waited for a standby for longer than a limit, whatever the reason.
func (r *Reconciler) hanging(ctx context.Context, p Pass, limit time.Duration) (bool, error) {
	w, now := &r.primary.waiter, p.Found.Began
	if now.Sub(w.looked) >= time.Second || w.xid != "" {
		xid, err := r.Instance.Session().OldestWaiter(ctx)
		if err != nil {
			return false, err
		}
		if w.looked = now; xid != w.xid {
			w.xid, w.since = xid, now
		}
	}
	return w.xid != "" && now.Sub(w.since) > limit, nil
}

// checkCommitsWait looks for a setting, such as one by ALTER SYSTEM, that wins
// over the agent's and has every client's commits return at once.
func (r *Reconciler) checkCommitsWait(ctx context.Context, p Pass) (err error) {
	var file string
	overrides := r.Instance.SyncOverrides()
	if p.Sync.Node != "" {
		file, err = r.Instance.Session().Unwaiting(ctx)
	}
	if err == nil && file == "" && overrides.File != "" {
		// The server may not have read the file since it was mended.
		err = r.Instance.Session().Reload(ctx)
	}
	if err == nil {
		overrides.File = file
	}
	return err
}

// prove reports whether the synchronous standby has every acknowledged commit.
// Commits begin to wait only when the checkpointer has read the setting, and
// nothing but a checkpoint shows that it has.
func (r *Reconciler) prove(p Pass, inEffect bool) bool {
	f := &r.primary.following
	switch {
	case !inEffect:
		f.inEffect, f.from, f.proven = 0, 0, false
	case f.proven:
	case f.inEffect == 0 && p.Sync.Lossless && f.since >= p.Found.Began:
		f.proven = true // It was proven before the agent or PostgreSQL restarted.
	case f.inEffect == 0:
		f.inEffect = r.Checkpoints.ask()
	case f.from == 0:
		if done := r.Checkpoints.done.Get(); done.began >= f.inEffect && done.err != nil {
			f.inEffect = 0
		} else if done.began >= f.inEffect && done.ended < p.Found.Began {
			f.from = p.Found.Position.LSN
		}
	default:
		f.proven = f.standbys[p.Sync.Node].flushed >= f.from
	}
	return f.proven
}
