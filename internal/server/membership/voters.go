package membership

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Lead makes Raft's voters the topology's servers, one change at a time.
func (m *Member) Lead(ctx context.Context) {
	for watch.Sleep(ctx, 4*store.Tick, nil) {
		m.changing.Lock()
		if err := m.changeVoter(ctx); err != nil && ctx.Err() == nil {
			m.log.Warn("cannot change the voters", "error", err)
		}
		m.changing.Unlock()
	}
}

// changeVoter adds a server once its admitted incarnation is heard from, and
// removes one only if a majority of the rest is up.
func (m *Member) changeVoter(ctx context.Context) error {
	current, raft := m.store.Get(), m.store.Raft.Load()
	wanted, voters := m.peers.Servers(current), raft.Voters()
	up := func(name model.MemberName) bool {
		observation, heard := m.observations.From(name)
		return name == m.store.Self || (heard && current.Admitted(name, observation.Incarnation))
	}
	for _, other := range m.peers.OtherServers(current) {
		if up(other.Name) && voters[other.Name] != other.Address {
			m.log.Info("a server becomes a voter", "voter", other.Name)
			return raft.AddVoter(ctx, other.Name, other.Address)
		}
	}
	for name := range voters {
		rest := slices.DeleteFunc(slices.Collect(maps.Keys(voters)), func(other model.MemberName) bool { return other == name })
		if size := len(rest); wanted[name] == "" && len(slices.DeleteFunc(rest, up)) < (size+1)/2 {
			m.log.Info("a server stops being a voter", "voter", name)
			return raft.RemoveVoter(ctx, name)
		}
	}
	return nil
}

// LostLogs says so if too many servers have lost their Raft log for there ever to be a leader, and what to do.
func (m *Member) LostLogs(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	servers := api.Endpoints(m.peers.Servers(m.store.Get()))
	logless := watch.AtOnce(servers, func(_ int, server api.Endpoint) bool {
		if server.Name == m.store.Self {
			return m.Logless.Load()
		}
		ping, _ := api.Call[api.Ping](ctx, m.peers.Server(server.Name), api.RoutePing, api.Empty{})
		return ping.NoLog
	})
	var lost, others []model.MemberName
	for at, server := range servers {
		if logless[at] {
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
	return fmt.Sprintf("%s run but have lost their Raft logs, so there will be no leader; stop every server and, %s",
		state.List(lost), cure)
}
