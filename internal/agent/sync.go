package agent

import (
	"context"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
)

const (
	// maxStall is the longest that commits wait for a standby which confirms nothing new, if the lease is longer.
	maxStall = 5 * time.Second
	// closeBytes is how far behind a standby may be for commits to begin waiting for it.
	closeBytes = 16 << 20
)

// awaited is the node's synchronous_standby_names. A strict standby has it too,
// so that its first commit after a promotion already waits.
func awaited(a model.Assignment) string {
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
func (s *supervisor) watchStandbys(ctx context.Context, p pass) error {
	syncsSlots := s.database.SyncsSlots(s.database.settings(p.Assignment))
	if !p.Database.Durability.Waits() && !syncsSlots {
		s.database.unwaiting, s.database.unsynced = "", false
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	senders, setting, err := s.database.session.Senders(ctx)
	if err != nil {
		return err
	}
	if err := s.checkCommitsWait(ctx, p); err != nil {
		return err
	}
	f, now, end := &s.primary.following, monotonic.Now(), p.found.Position.LSN
	if f.standbys == nil || f.version != p.Sync.Version {
		*f = following{standbys: map[model.MemberName]follower{}, version: p.Sync.Version, since: now}
	} else if s.primary.well == 0 {
		f.since = now // The standbys could not connect while it was down.
	}
	report, inEffect := model.SyncReport{Version: p.Sync.Version}, p.Sync.Node != "" && setting == awaited(p.Assignment) && s.database.unwaiting == ""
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
	if s.database.unsynced {
		// The servers must hear of it, however soon it is over.
		inEffect, s.database.unsynced = false, p.Sync.Lossless
	}
	report.Proven = s.prove(p, inEffect)
	if report.Hanging, err = s.hanging(ctx, p, stall); err != nil {
		return err
	}
	p.found.Sync = report

	followers := slices.DeleteFunc(slices.Clone(p.Nodes), func(node model.MemberName) bool { return now.Sub(f.standbys[node].moved) > stall })
	if syncsSlots && f.since != now && !slices.Equal(followers, s.database.followers) {
		s.database.followers, s.database.configured = followers, 0
	}
	return nil
}

// hanging reports whether one commit has waited for a standby for longer than a limit, whatever the reason.
func (s *supervisor) hanging(ctx context.Context, p pass, limit time.Duration) (bool, error) {
	w, now := &s.primary.waiter, p.found.began
	if now.Sub(w.looked) >= time.Second || w.xid != "" {
		xid, err := s.database.session.OldestWaiter(ctx)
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
func (s *supervisor) checkCommitsWait(ctx context.Context, p pass) (err error) {
	var file string
	if p.Sync.Node != "" {
		file, err = s.database.session.Unwaiting(ctx)
	}
	if err == nil && file == "" && s.database.unwaiting != "" {
		// The server may not have read the file since it was mended.
		err = s.database.session.Reload(ctx)
	}
	if err == nil {
		s.database.unwaiting = file
	}
	return err
}

// prove reports whether the synchronous standby has every acknowledged commit.
// Commits begin to wait only when the checkpointer has read the setting, and
// nothing but a checkpoint shows that it has.
func (s *supervisor) prove(p pass, inEffect bool) bool {
	f := &s.primary.following
	switch {
	case !inEffect:
		f.inEffect, f.from, f.proven = 0, 0, false
	case f.proven:
	case f.inEffect == 0 && p.Sync.Lossless && f.since >= p.found.began:
		f.proven = true // It was proven before the agent or PostgreSQL restarted.
	case f.inEffect == 0:
		f.inEffect = s.checkpoints.ask()
	case f.from == 0:
		if done := s.checkpoints.done.Get(); done.began >= f.inEffect && done.err != nil {
			f.inEffect = 0
		} else if done.began >= f.inEffect && done.ended < p.found.began {
			f.from = p.found.Position.LSN
		}
	default:
		f.proven = f.standbys[p.Sync.Node].flushed >= f.from
	}
	return f.proven
}
