package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// turn separates two candidates. It covers a new connection between distant
// regions, and the difference in when each last heard from the leader.
const turn = 350 * time.Millisecond

// watchLeader makes a follower notice a silent leader on time.
//
// Raft looks only at random intervals, so it takes up to three timeouts, and
// nobody votes until they have noticed too. A shorter timeout would also depose
// leaders that are merely slow. So the timeout stays, and Raft is made to look
// when it has run out. Whether to stand, and who wins, is still for Raft to say.
func watchLeader(ctx context.Context, r *raft.Raft, self model.MemberName) {
	for wait := raftTimeout; watch.Sleep(ctx, wait, nil); {
		wait = raftTimeout
		_, leader := r.LeaderWithID()
		if leader == "" || r.State() != raft.Follower {
			continue
		}
		servers := slices.Sorted(maps.Keys(voters(r)))
		if left := patience(servers, model.MemberName(leader), self) - time.Since(r.LastContact()); left > 0 {
			wait = min(left, raftTimeout)
			continue
		}
		// A follower looks at once when its timeout is lowered.
		settings := r.ReloadableConfig()
		for _, timeout := range []time.Duration{raftTimeout + 1, raftTimeout} {
			settings.HeartbeatTimeout, settings.ElectionTimeout = timeout, timeout
			_ = r.ReloadConfig(settings) // Raft's own timer still runs.
		}
	}
}

// patience is how long a follower lets the leader be silent. One fewer than a
// majority give it up first, and cannot elect anybody. The rest follow in turns,
// so that the first of them finds its votes free.
func patience(servers []model.MemberName, leader, self model.MemberName) time.Duration {
	followers := slices.DeleteFunc(slices.Clone(servers), func(name model.MemberName) bool { return name == leader })
	turns := slices.Index(followers, self) + 1 - len(servers)/2
	return raftTimeout + time.Duration(max(0, turns))*turn
}
