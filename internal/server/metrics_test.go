package server

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/server/alerts"
)

func TestAServerVouchesThroughAnElectionButNotAlone(t *testing.T) {
	for _, test := range []struct {
		name       string
		leaderless time.Duration
		hears      []model.MemberName
		want       bool
	}{
		{"a follower", 0, nil, true},
		{"in an election", 2 * api.Freshness, []model.MemberName{"s3"}, true},
		{"cut off", 2 * api.Freshness, nil, false},
		{"in an election that does not end", 2 * alerts.LeaderlessAfter, []model.MemberName{"s3"}, false},
	} {
		k := newDesk(t)
		k.store.Leading.Store(false)
		k.observations.PutObservation("s2", api.Observation{Leading: true, Index: k.store.Get().Index})
		k.store.Current()
		k.now = k.now.Add(test.leaderless)
		for _, name := range test.hears {
			k.observations.PutObservation(name, api.Observation{})
		}
		if got := k.api.Measure().Vouches; got != test.want {
			t.Errorf("%s: got %v", test.name, got)
		}
	}
}

func TestMetricsNeedAPrivateAddressOrAPersonsCertificate(t *testing.T) {
	k, plain := newDesk(t), http.NewServeMux()
	k.api.HealthRoutes(plain)
	for from, want := range map[string]int{
		"127.0.0.1:1": 200, "10.1.2.3:1": 200, "100.64.0.9:1": 200, "[fd00::1]:1": 200, "192.0.2.1:1": 403, "[2001:db8::1]:1": 403,
	} {
		request, reply := httptest.NewRequest(http.MethodGet, api.RouteMetrics.Path, nil), httptest.NewRecorder()
		request.RemoteAddr = from
		if plain.ServeHTTP(reply, request); reply.Code != want {
			t.Errorf("from %s: got %d, want %d", from, reply.Code, want)
		}
	}
	for who, want := range map[model.MemberName]int{"viewer": 200, "db1": 403} {
		if reply := k.call(who, api.RouteMetrics, nil); reply.Code != want {
			t.Errorf("as %s: got %d, want %d", who, reply.Code, want)
		}
	}
}

func TestOnlyReadinessDependsOnALeader(t *testing.T) {
	k := newDesk(t)
	k.store.Leading.Store(false)
	codes := func() (got [3]int) {
		for i, route := range []api.Route{api.RouteLive, api.RouteStartup, api.RouteReady} {
			got[i] = k.call("viewer", route, nil).Code
		}
		return got
	}
	if got := codes(); got != [3]int{200, 503, 503} {
		t.Errorf("before it has read its state: got %v", got)
	}
	if k.api.Started.Store(true); codes() != [3]int{200, 200, 503} {
		t.Errorf("alone: got %v", codes())
	}
}
