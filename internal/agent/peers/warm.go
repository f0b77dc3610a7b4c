package peers

import (
	"context"
	"net"
	"sync"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

type dialFunc func(context.Context, model.MemberName) (net.Conn, error)

// warmConns are connections that a node opens to the servers while an epoch ends. If it
// gets the next one, its first renewal takes one round trip instead of three.
// Nothing is sent on a warm connection, and one that has broken costs a retry.
type warmConns struct {
	mu   sync.Mutex
	idle map[model.MemberName]net.Conn
}

// keep holds one for each server, from the revocation until the next holder writes.
func (s *warmConns) keep(ctx context.Context, assignments *watch.Value[model.Assignment], dial dialFunc) {
	watch.Each(ctx, assignments, func(a model.Assignment) []api.Endpoint {
		if a.Epoch > 0 && (a.Revoked >= a.Epoch || !a.Writing) {
			return api.Endpoints(a.Servers)
		}
		return nil
	}, func(ctx context.Context, server api.Endpoint) {
		if conn, err := dial(ctx, server.Name); err == nil {
			s.put(server.Name, conn)
			<-ctx.Done()
			s.put(server.Name, nil)
		}
	})
}

// put closes the connection whose place it takes.
func (s *warmConns) put(server model.MemberName, conn net.Conn) {
	if old := s.swap(server, conn); old != nil {
		_ = old.Close()
	}
}

// take returns nil if there is none.
func (s *warmConns) take(server model.MemberName) net.Conn { return s.swap(server, nil) }

func (s *warmConns) swap(server model.MemberName, conn net.Conn) net.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle == nil {
		s.idle = map[model.MemberName]net.Conn{}
	}
	conn, s.idle[server] = s.idle[server], conn
	return conn
}
