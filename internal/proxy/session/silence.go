package session

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/proxy/backend"
)

const (
	// knockAfter is how long a node may be silent while clients wait, before the proxy asks whether it lives.
	knockAfter = 2 * time.Second
	// deadAfter, or two leases if that is longer, is when its sessions are ended. A failover comes first, if there is one.
	deadAfter = 10 * time.Second
)

// watchNodes ends the sessions of a node that is frozen or cut off, also if the service stays there. A long query is no sign of that.
func (s *Set) watchNodes(ctx context.Context) {
	var knocks sync.WaitGroup
	defer knocks.Wait()
	// Silence is counted in turns, so that a proxy that was frozen itself blames nobody.
	for silent := map[*backend.Node]time.Duration{}; watch.Sleep(ctx, time.Second, nil); {
		sessions, awaited := s.all(), map[*backend.Node]bool{}
		for _, session := range sessions {
			session.mu.Lock()
			awaited[session.link.Node] = awaited[session.link.Node] || !session.over && session.track.Busy()
			session.mu.Unlock()
		}
		next := map[*backend.Node]time.Duration{}
		for node, waits := range awaited {
			if node.Heard.Swap(false) || !waits {
				continue
			}
			if next[node] = silent[node] + time.Second; next[node]%knockAfter == 0 {
				knocks.Go(func() {
					ctx, cancel := context.WithTimeout(ctx, deadAfter)
					defer cancel()
					node.Knock(ctx)
				})
			}
		}
		silent = next
		services := s.Routes.Get().Services
		for _, session := range sessions {
			session.mu.Lock()
			node := session.link.Node
			if limit := max(deadAfter, 2*services[session.listener.Service].Lease.Std()); silent[node] >= limit {
				session.drop(fmt.Sprintf("%s has not answered for %s", node.Name, limit))
			}
			session.mu.Unlock()
		}
	}
}
