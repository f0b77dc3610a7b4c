package session

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/proxy/backend"
)

const lendEvery = 2 * time.Second

// lendPositions tells the sessions that may not ask for themselves where their primary's WAL stands.
func (s *Set) lendPositions(ctx context.Context) {
	for watch.Sleep(ctx, lendEvery, nil) {
		borrowers := map[*backend.Node][]*Session{}
		for _, session := range s.all() {
			if session.mu.Lock(); session.link.Life.Lent {
				borrowers[session.link.Node] = append(borrowers[session.link.Node], session)
			}
			session.mu.Unlock()
		}
		for node, sessions := range borrowers {
			position, err := node.Position(ctx)
			for _, session := range sessions {
				if session.mu.Lock(); err == nil && session.link.Node == node && session.link.Life.Started == position.Started {
					session.track.Lend(position.Flushed.LSN)
				}
				session.mu.Unlock()
			}
		}
	}
}
