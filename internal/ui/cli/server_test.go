package cli

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
)

// fakeServer answers each call with the next reply of a script, and repeats the last.
type fakeServer struct {
	mu       sync.Mutex
	replies  []json.RawMessage
	requests *os.File
}

// serve FILE... starts a server whose replies are the JSON values in the files,
// and points DRCTL_DIR at it. A value with a code is an error. The server lists
// what it was asked in the file "requests". With no files, it hangs up on everyone.
func serve(ts *testscript.TestScript, _ bool, files []string) {
	server := new(fakeServer)
	for _, file := range files {
		for decoder := json.NewDecoder(strings.NewReader(ts.ReadFile(file))); decoder.More(); {
			var reply json.RawMessage
			ts.Check(decoder.Decode(&reply))
			server.replies = append(server.replies, reply)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	topology := model.Topology{Cluster: "boxoffice", Servers: map[model.MemberName]model.Server{
		"s1": {Address: model.Address(listener.Addr().String())},
	}}
	_, err = nodedir.Init(topology, ts.MkAbs("nodes"), nodedir.Options{})
	ts.Check(err)
	dir, err := nodedir.Open(ts.MkAbs("nodes/s1"))
	ts.Check(err)
	ts.Setenv("DRCTL_DIR", ts.MkAbs("nodes/admin"))
	server.requests, err = os.Create(ts.MkAbs("requests"))
	ts.Check(err)

	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	if len(files) == 0 {
		// The port stays ours, so that no other test's server can be reached at it.
		serving.Go(func() { hangUp(listener) })
	} else {
		serving.Go(func() { _ = api.Serve(ctx, tls.NewListener(listener, dir.Credentials.ServerTLS()), server.routes()) })
	}
	ts.Defer(func() {
		cancel()
		_ = listener.Close()
		serving.Wait()
		_ = server.requests.Close()
	})
}

func hangUp(listener net.Listener) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		_ = conn.Close()
	}
}

func (s *fakeServer) routes() *http.ServeMux {
	mux := http.NewServeMux()
	api.Handle(mux, api.RoutePing, func(context.Context, api.Request[api.Empty]) (api.Ping, error) {
		return api.Ping{Formed: true, Current: true}, nil
	})
	for _, route := range []api.Route{
		api.RouteStatus, api.RouteEvents, api.RouteRuns, api.RouteRun, api.RouteRetry, api.RouteFailover, api.RoutePause, api.RouteApply,
		api.RouteLost, api.RouteLostTransactions, api.RouteSessions, api.RouteSwitchover,
	} {
		api.Handle(mux, route, s.answer)
	}
	return mux
}

func (s *fakeServer) answer(_ context.Context, request api.Request[json.RawMessage]) (json.RawMessage, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintln(s.requests, strings.TrimSpace(fmt.Sprintf("%s %s %s", request.HTTP.Method, request.HTTP.URL, request.Raw)))
	reply := s.replies[0]
	if len(s.replies) > 1 {
		s.replies = s.replies[1:]
	}
	if failure := new(model.Error); json.Unmarshal(reply, failure) == nil && failure.Code != "" {
		return nil, failure
	}
	return reply, nil
}
