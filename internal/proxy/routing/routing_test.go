package routing

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
	"github.com/failoverd/failoverd/internal/testkit/formattest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

var spec = model.Proxy{Listen: []model.Listener{{Service: "orders"}}}

func followerIn(path string) *Follower {
	return NewFollower(nodedir.Dir{Path: path, Proxy: &model.ProxySeed{Proxy: spec}}, slog.New(slog.DiscardHandler))
}

func follow(t *testing.T, script func(*testing.T, *Follower)) {
	synctest.Test(t, func(t *testing.T) { script(t, followerIn(t.TempDir())) })
}

func route(epoch fencing.Epoch, version uint64, primary model.MemberName) api.ProxyRoute {
	return api.ProxyRoute{SystemID: "1", Epoch: epoch, Version: version, Primary: primary}
}

func (f *Follower) hear(server model.MemberName, current bool, route api.ProxyRoute, holds ...api.ProxyHold) Service {
	orders := api.ProxyOrders{Current: current, Proxy: spec, Routes: map[model.ServiceName]api.ProxyRoute{"orders": route}, Holds: holds}
	f.update(func() { f.servers[server] = word[api.ProxyOrders]{orders, time.Now()} })
	return f.after(time.Millisecond)
}

func (f *Follower) hearAgent(name model.MemberName, route api.ProxyRoute) Service {
	f.update(func() {
		f.agents[agent{"orders", api.Endpoint{Name: name}}] = word[api.NodeRoute]{api.NodeRoute{Route: route}, time.Now()}
	})
	return f.after(time.Millisecond)
}

func (f *Follower) after(silence time.Duration) Service {
	time.Sleep(silence)
	f.update(func() {})
	return f.Table.Get().Services["orders"]
}

func TestTheHighestEpochWinsAndNeverGoesBack(t *testing.T) {
	follow(t, func(t *testing.T, f *Follower) {
		must.Equal(t, "at first", f.hear("s1", true, route(1, 9, "db1")).Primary, "db1")
		must.Equal(t, "from a server with no leader", f.hear("s2", false, route(2, 1, "db2")).Primary, "db2")
		must.Equal(t, "beside a server that lags", f.hear("s1", true, route(1, 10, "db1")).Primary, "db2")
		must.Equal(t, "with no server", f.after(time.Hour).Primary, "db2")
		must.Equal(t, "with only the old primary's agent", f.hearAgent("db1", route(1, 10, "db1")).Primary, "db2")
		must.Equal(t, "with only a server that lags", f.hear("s1", true, route(1, 10, "db1")).Primary, "db2")
	})
}

func TestAnOlderVersionDoesNotUndoARevocation(t *testing.T) {
	follow(t, func(t *testing.T, f *Follower) {
		revoked := route(1, 2, "db1")
		revoked.Revoked = true
		f.hear("s1", true, revoked)
		must.Equal(t, "writable", f.hear("s2", true, route(1, 1, "db1")).Writable(), false)
	})
}

func TestAgentsAreFollowedWhenNoLeaderIsHeard(t *testing.T) {
	follow(t, func(t *testing.T, f *Follower) {
		f.hear("s1", true, route(1, 1, "db1"))
		f.after(api.Freshness)
		must.Equal(t, "the primary", f.hearAgent("db2", route(2, 1, "db2")).Primary, "db2")
	})
}

func TestAHoldEndsWithItsServersSilence(t *testing.T) {
	follow(t, func(t *testing.T, f *Follower) {
		now, hold := route(1, 1, "db1"), api.ProxyHold{Run: 7, Service: "orders", Node: "db1"}
		must.Equal(t, "writable under a hold", f.hear("s1", true, now, hold).Writable(), false)
		f.after(api.Freshness / 2)
		must.Equal(t, "the run, though another server has no hold", f.hear("s2", true, now).HeldBy("db1"), 7)
		must.Equal(t, "writable after the silence", f.after(api.Freshness/2).Writable(), true)
	})
}

func TestAHoldOnAnotherServiceHoldsNothing(t *testing.T) {
	follow(t, func(t *testing.T, f *Follower) {
		must.Equal(t, "writable", f.hear("s1", true, route(1, 1, "db1"), api.ProxyHold{Run: 7, Service: "users", Node: "db1"}).Writable(), true)
	})
}

func TestADrainOfWhichNoMoreIsHeardEnds(t *testing.T) {
	follow(t, func(t *testing.T, f *Follower) {
		draining := route(1, 1, "db1")
		draining.Draining = 7
		f.hear("s1", true, draining)
		must.Equal(t, "the run", f.after(drainLasts-time.Second).HeldBy("db1"), 7)
		must.Equal(t, "writable", f.after(time.Second).Writable(), true)
	})
}

func TestARestartDoesNotGoBack(t *testing.T) {
	follow(t, func(t *testing.T, f *Follower) {
		f.hear("s1", true, route(2, 1, "db2"))
		f.save(f.known.lasting())
		must.Equal(t, "the primary", followerIn(f.dir.Path).hearAgent("db1", route(1, 1, "db1")).Primary, "db2")
	})
}

func TestRoutesOfFormat1Open(t *testing.T) {
	f := followerIn(formattest.Copy(t, "proxy"))
	saved := formattest.Record(t, f.file(), func() (remembered, error) {
		saved, _, err := durable.Load[remembered](f.file(), routesFormat)
		return saved, err
	})
	must.Equal(t, "what it starts from", f.known, saved)
	must.Equal(t, "the primary", f.Table.Get().Services["orders"].Primary, "db2")
}
