package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// peers holds a connection pool for each member of one role that the server has called.
type peers struct {
	host  Host
	role  model.Role
	mu    sync.Mutex
	pools map[model.MemberName]*api.Peer
}

func (p *peers) get(name model.MemberName, address model.Address) *api.Peer {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pools == nil {
		p.pools = map[model.MemberName]*api.Peer{}
	}
	if peer := p.pools[name]; peer == nil || peer.Address != address {
		p.pools[name] = p.host.Peer(model.Identity{Role: p.role, Name: name}, address)
	}
	return p.pools[name]
}

// servers are those of the topology, or until there is one those of the directory.
func (s *server) servers(current *state.State) map[model.MemberName]model.Address {
	if current.TopologyVersion == 0 {
		return s.dir.Servers
	}
	return current.Topology.ServerAddresses()
}

func (s *server) others(current *state.State) []api.Endpoint {
	return slices.DeleteFunc(api.Endpoints(s.servers(current)), func(e api.Endpoint) bool { return e.Name == s.name })
}

// peer returns another server, or nil.
func (s *server) peer(name model.MemberName) *api.Peer {
	if address, ok := s.servers(s.state.Get())[name]; ok && name != s.name {
		return s.peers.get(name, address)
	}
	return nil
}

// keepVoters makes Raft's voters the topology's servers, one change at a time.
func (s *server) keepVoters(ctx context.Context) {
	for watch.Sleep(ctx, 4*tick, nil) {
		s.membership <- struct{}{}
		if err := s.changeVoter(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn("cannot change the voters", "error", err)
		}
		<-s.membership
	}
}

// changeVoter adds a server once its admitted incarnation is heard from, and
// removes one only if a majority of the rest is up.
func (s *server) changeVoter(ctx context.Context) error {
	current, raft := s.state.Get(), s.raft.Load()
	wanted, voters := s.servers(current), raft.Voters()
	up := func(name model.MemberName) bool {
		observation, heard := s.board.observation(name)
		return name == s.name || (heard && current.Admitted(name, observation.Incarnation))
	}
	for _, other := range s.others(current) {
		if up(other.Name) && voters[other.Name] != other.Address {
			s.log.Info("a server becomes a voter", "voter", other.Name)
			return raft.AddVoter(ctx, other.Name, other.Address)
		}
	}
	for name := range voters {
		rest := slices.DeleteFunc(slices.Collect(maps.Keys(voters)), func(other model.MemberName) bool { return other == name })
		if size := len(rest); wanted[name] == "" && len(slices.DeleteFunc(rest, up)) < (size+1)/2 {
			s.log.Info("a server stops being a voter", "voter", name)
			return raft.RemoveVoter(ctx, name)
		}
	}
	return nil
}

func supersededFile(dir nodedir.Dir) string { return filepath.Join(dir.StateDir(), "superseded") }

// supersede stops for good a server that was declared off, and has come back.
func (s *server) supersede(by model.MemberName) {
	if err := durable.WriteFile(supersededFile(s.dir), []byte(by), 0o600); err != nil {
		s.log.Error("cannot record that this server is superseded", "error", err)
	}
	s.stop()
}

func checkSuperseded(dir nodedir.Dir) error {
	by, err := os.ReadFile(supersededFile(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot read this server's state: %w; to see why: drctl doctor --dir %s", err, dir.Path)
	}
	return fmt.Errorf("the cluster was recovered on %s without this server; to add it again, move %s away, "+
		"apply a topology that has it, and start it", by, dir.StateDir())
}

// askServer calls a server, which may be this one.
func askServer[Out, In any](ctx context.Context, s *server, name model.MemberName, route api.Route, in In, timeout time.Duration) (Out, error) {
	address, ok := s.servers(s.state.Get())[name]
	if !ok {
		return *new(Out), fmt.Errorf("%s is no longer in the topology", name)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return api.Call[Out](ctx, s.peers.get(name, address), route, in)
}
