package server

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// lostLogs says so if too many servers have lost their Raft log for there ever to be a leader, and what to do.
func (s *server) lostLogs(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	servers := api.Endpoints(s.servers(s.state.Get()))
	pings := make([]api.Ping, len(servers))
	var calls sync.WaitGroup
	for at, server := range servers {
		if pings[at].NoLog = server.Name == s.name && s.logless.Load(); server.Name != s.name {
			calls.Go(func() { pings[at], _ = api.Call[api.Ping](ctx, s.peer(server.Name), api.RoutePing, api.Empty{}) })
		}
	}
	calls.Wait()
	var lost, others []model.MemberName
	for at, server := range servers {
		if pings[at].NoLog {
			lost = append(lost, server.Name)
		} else {
			others = append(others, server.Name)
		}
	}
	if len(others) > len(servers)/2 {
		return ""
	}
	cure := "on one of them, run failoverd recover --from with a file of drctl state save"
	if slices.Sort(others); len(others) > 0 {
		cure = fmt.Sprintf("on %s, run failoverd recover", others[0])
	}
	return fmt.Sprintf("%s run but have lost their Raft logs, so there will be no leader; stop every server and, %s", state.List(lost), cure)
}
