package config

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/review"
)

const withoutProxies = `cluster: c
regions: {a: , b: }
servers: {s1: {region: a, address: "127.0.0.1:7400"}}
services:
  orders:
    home: a
    failover: {mode: manual}
    database: {nodes: {db1: {region: a, address: "127.0.0.1:7401", postgres: "127.0.0.1:5432", data_dir: /d}}}
  shop: {home: a}
`

const withProxies = withoutProxies + `proxies:
  web:
    region: a
    listen:
      - {address: "0.0.0.0:6432", service: orders}
      - {address: "[::]:6433", service: orders, target: replica}
  jobs:
    region: b
    listen: [{address: ":6432", service: orders, target: replica, max_lag: 2s}]
    hold: 1m
    max_sessions: 20
    max_waiting: 10
    tls: {cert: ./jobs.crt, key: /etc/jobs.key}
    health: "127.0.0.1:7482"
`

func TestProxiesAreReadWithTheirDefaultsAndMayShareAnAddress(t *testing.T) {
	const second = model.Duration(time.Second)
	got := mustParse(t, withProxies)
	want := map[model.MemberName]model.Proxy{
		"web": {Region: "a", Hold: 30 * second, MaxSessions: 5000, MaxWaiting: 1000, Listen: []model.Listener{
			{Address: "0.0.0.0:6432", Service: "orders"}, {Address: "[::]:6433", Service: "orders", Replica: true, MaxLag: 10 * second},
		}},
		"jobs": {
			Region: "b", Hold: 60 * second, MaxSessions: 20, MaxWaiting: 10, CertFile: "jobs.crt", KeyFile: "/etc/jobs.key",
			Health: "127.0.0.1:7482", Listen: []model.Listener{{Address: "0.0.0.0:6432", Service: "orders", Replica: true, MaxLag: 2 * second}},
		},
	}
	if !reflect.DeepEqual(got.Proxies, want) {
		t.Errorf("got  %+v\nwant %+v", got.Proxies, want)
	}
	if !reflect.DeepEqual(got.Services, mustParse(t, withoutProxies).Services) || got.Services["orders"].Failover.Drain != 0 {
		t.Errorf("a proxy changed the services: %+v", got.Services)
	}
}

func TestAChangeOfAProxyShowsInTheDifference(t *testing.T) {
	before := mustParse(t, withProxies)
	after := mustParse(t, strings.NewReplacer("hold: 1m", "hold: 2m", "mode: manual", "drain: 5s", ":7482", ":7483").Replace(withProxies))
	wantLines(t, review.Diff(before, after),
		"~ proxies.jobs.health: 127.0.0.1:7482 -> 127.0.0.1:7483", "~ proxies.jobs.hold: 1m -> 2m", "+ services.orders.failover.drain: 5s")
	if got := review.ChangedListeners(after, before); !reflect.DeepEqual(got, []model.MemberName{"jobs"}) {
		t.Errorf("the changed listeners are %v", got)
	}
}

func TestOneMistakeInAProxyOneError(t *testing.T) {
	const first, held = "14: proxies.web.listen[0].", ", since clients are held for all of a drain"
	for _, test := range []struct{ old, new, want string }{
		{"service: orders}", "service: order}", first + `service is "order"; expected orders or shop (did you mean "orders"?)`},
		{"service: orders}", "service: shop}",
			first + `service is "shop"; expected a service with database.nodes, since a proxy serves only PostgreSQL that runs under agents`},
		{"database:", "databse:", `8: services.orders has the unknown key "databse"`},
		{"    region: b", "    region: c", `17: proxies.jobs.region is "c"; expected one of the regions: a or b`},
		{"service: orders}", "service: orders, max_lag: 5s}",
			first + "max_lag is set, but the listener leads to the primary; expected it only with target: replica"},
		{"replica, max_lag", "standby, max_lag", `18: proxies.jobs.listen[0].target is "standby"; expected primary or replica`},
		{"max_lag: 2s", "max_lag: 1s", `18: proxies.jobs.listen[0].max_lag is "1s"; expected a duration from 2s to 1d`},
		{"[::]:6433", "0.0.0.0:6432",
			`15: proxies.web.listen[1].address is "0.0.0.0:6432", which proxies.web.listen[0].address on line 14 already takes`},
		{"127.0.0.1:7482", "127.0.0.1:6432",
			`23: proxies.jobs.health is "127.0.0.1:6432", which proxies.jobs.listen[0].address on line 18 already takes`},
		{`[{address: ":6432", service: orders, target: replica, max_lag: 2s}]`, "[]",
			"18: proxies.jobs.listen is empty; expected at least one address"},
		{"  web:", "  db1:", `11: a key of proxies is "db1", as is a key of services.orders.database.nodes on line 8`},
		{"  web:", "  viewer:", `11: a key of proxies is "viewer"; expected another name, since admin, operator and viewer are reserved`},
		{"mode: manual", "drain: 30s", "11: proxies.web.hold is 30s; expected more than services.orders.failover.drain, which is 30s" + held},
		{"hold: 1m", "hold: 3s", "19: proxies.jobs.hold is 3s; expected more than services.orders.failover.drain, which is 3s" + held},
		{"max_waiting: 10", "max_waiting: 0", `21: proxies.jobs.max_waiting is "0"; expected at least 1`},
		{", key: /etc/jobs.key", "", `22: proxies.jobs.tls lacks the required key "key"`},
	} {
		_, err := Parse("f.yaml", []byte(strings.Replace(withProxies, test.old, test.new, 1)))
		if err == nil || !strings.HasPrefix(err.Error(), "f.yaml:"+test.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s:\ngot:  %v\nwant: f.yaml:%s", test.new, err, test.want)
		}
	}
}
