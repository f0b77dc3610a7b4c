package rescue

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// site has the directories of s1, s2, s3, db1 and db2. Each member has a port, and fails every call until it is given an answer.
type site struct {
	t *testing.T
	// state has db1 as the primary of orders in epoch 3.
	state   *state.State
	dirs    map[model.MemberName]nodedir.Dir
	routes  map[model.MemberName]*http.ServeMux
	printed strings.Builder
}

func newSite(t *testing.T) *site {
	topology := must.Get(config.Parse("example", must.Get(os.ReadFile("../../../examples/one-database.yaml"))))
	listeners := map[model.MemberName]net.Listener{}
	listen := func(name model.MemberName) model.Address {
		listeners[name] = must.Get(net.Listen("tcp", "127.0.0.1:0"))
		return model.Address(listeners[name].Addr().String())
	}
	for name, server := range topology.Servers {
		server.Address = listen(name)
		topology.Servers[name] = server
	}
	nodes := topology.Services["orders"].Database.Nodes
	for name, node := range nodes {
		node.Address = listen(name)
		nodes[name] = node
	}
	out := t.TempDir()
	must.Get(nodedir.Init(topology, out, nodedir.Options{}))
	s := &site{t: t, dirs: map[model.MemberName]nodedir.Dir{}, routes: map[model.MemberName]*http.ServeMux{}}
	s.state = &state.State{
		Index: 10, Formation: "first", TopologyVersion: 1, Topology: topology,
		Services: map[model.ServiceName]*state.Service{"orders": {Epoch: 3, Holder: "db1"}},
	}
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	for name, listener := range listeners {
		dir, routes := must.Get(nodedir.Open(filepath.Join(out, string(name)))), http.NewServeMux()
		s.dirs[name], s.routes[name] = dir, routes
		serving.Go(func() { _ = api.Serve(t.Context(), tls.NewListener(listener, dir.Credentials.ServerTLS()), routes) })
	}
	return s
}

// answer has a member give one answer to every call of a route.
func answer[Out any](s *site, member model.MemberName, route api.Route, out Out) {
	api.Handle(s.routes[member], route, func(context.Context, api.Request[api.Empty]) (Out, error) { return out, nil })
}

// witness has an agent answer with its assignment in the site's state, after some edits.
func (s *site) witness(node model.MemberName, edits ...func(*model.Assignment)) {
	assignment, _ := s.state.Assignment(node)
	for _, edit := range edits {
		edit(&assignment)
	}
	answer(s, node, api.RouteNodeAssignment, model.AgentState{Incarnation: "running", Assignment: assignment})
}

// typing is a person who types a line.
func (s *site) typing(line string) Console {
	return Console{In: strings.NewReader(line + "\n"), Out: &s.printed}
}

func (s *site) wantPrinted(parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(s.printed.String(), part) {
			s.t.Errorf("it printed no %q in:\n%s", part, &s.printed)
		}
	}
}
