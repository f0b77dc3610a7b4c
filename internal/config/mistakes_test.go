package config

import (
	"strings"
	"testing"
)

// Each mistake gives one error, with none that merely follows from it.
func TestOneMistakeOneError(t *testing.T) {
	const (
		orders   = "services.orders"
		database = orders + ".database"
		record   = "      - {name: db.dr.example.com, ttl: 5s, target: primary}"
		aName    = "expected a name of at most 40 lower-case letters, digits and hyphens that starts with a letter"
		aPath    = `expected an absolute path below / with no ".", ".." or control characters`
		anHBA    = "expected one whole line of pg_hba.conf that starts with local, host, hostssl, hostnossl, hostgssenc or hostnogssenc"
	)
	for _, test := range []struct{ old, new, want string }{
		{"cluster:", "clustre:",
			`4: the file has the unknown key "clustre" (did you mean "cluster"?); expected cluster, aws, regions, servers, zones, repositories, agents, proxies, notifications, runbooks, classes, services or drills`},
		{"cluster: boxoffice", "cluster:", `4: cluster is empty; ` + aName},
		{"db1:", "../db1:", `29: a key of ` + database + `.nodes is "../db1"; ` + aName},
		{"db1:", "admin:",
			`29: a key of ` + database + `.nodes is "admin"; expected another name, since admin, operator and viewer are reserved`},
		{"db1:", "s1:",
			`29: a key of ` + database +
				`.nodes is "s1", as is a key of servers on line 12; expected a name of its own, since regions, servers, nodes, agents and proxies share one set of names`},
		{"db2:", "db1:", `30: duplicate key "db1"; it is already on line 29`},
		{"  s3:", "  #s3:", `11: servers has 2 servers; expected 3 or 5, or 1 for trying things out`},
		{"127.0.1.1:7400", "0.0.0.0:7400",
			`12: servers.s1.address is "0.0.0.0:7400"; expected a host that others can connect to, not a wildcard`},
		{"127.0.1.1:7400", "127.0.1.256:7400",
			`12: servers.s1.address is "127.0.1.256:7400"; expected host:port with a port from 1 to 65535, such as "10.0.1.5:7400" or "[fd00::5]:7400"`},
		{"127.0.1.1:5353", "0.0.0.0:7400",
			`12: servers.s1.dns is "0.0.0.0:7400", as is servers.s1.address on line 12; expected a port of its own`},
		{"127.0.2.2:5432", "127.0.1.2:5432", `30: ` + database + `.nodes.db2.postgres is "127.0.1.2:5432", as is ` +
			database + `.nodes.db1.postgres on line 29; expected an address of its own`},
		{"    home: sao-paulo\n", "", `20: services.orders lacks the required key "home"`},
		{"home: sao-paulo", "home: sao-paolo",
			`21: services.orders.home is "sao-paolo"; expected one of the regions: fortaleza, sao-paulo or virginia (did you mean "sao-paulo"?)`},
		{"home: sao-paulo", "home: virginia",
			`21: services.orders.home is "virginia"; expected a region that has one of the service's database nodes`},
		{"[BR]", "BR", `23: services.orders.residency is "BR"; expected a list`},
		{"db2: {region: fortaleza", "db2: {region: virginia", `30: ` + database +
			`.nodes.db2.region is "virginia", whose jurisdiction is US; expected a region within the service's residency: BR`},
		{"automatic", "Automatic",
			`24: services.orders.failover.mode is "Automatic"; expected manual, automatic or approval (did you mean "automatic"?)`},
		{"lease: 5s", "lease: 5", `24: services.orders.failover.lease is "5"; expected a duration with a unit (ms, s, m, h or d), such as 5s`},
		{"lease: 5s", "lease: 1s", `24: services.orders.failover.lease is "1s"; expected a duration from 2s to 10m`},
		{"rpo: 30s", "rpo: 0s",
			`22: services.orders.objectives.rpo is "0s"; expected more than zero, which only durability: sync-strict can promise`},
		{"/srv/db1", "srv/db1", `29: ` + database + `.nodes.db1.data_dir is "srv/db1"; ` + aPath},
		{"/srv/db1", "/srv/../etc", `29: ` + database + `.nodes.db1.data_dir is "/srv/../etc"; ` + aPath},
		{"/srv/db2", "/srv/db1", `30: ` + database + `.nodes.db2.data_dir is "/srv/db1", as is ` + database +
			`.nodes.db1.data_dir on line 29; expected a directory of its own, since both nodes are on one host`},
		{"max_connections: 200", "Hot_Standby: off",
			`26: ` + database + `.parameters.Hot_Standby is a setting that failoverd manages itself; leave it out`},
		{"max_connections: 200", "wal_level: Minimal",
			`26: ` + database + `.parameters.wal_level is "Minimal"; expected replica or logical, since standbys need the WAL`},
		{"200", `"1\nssl = off"`, `26: ` + database + `.parameters.max_connections is "1\nssl = off"; expected a value on one line of UTF-8`},
		{"max_connections", `"a=b"`, `26: a key of ` + database +
			`.parameters is "a=b"; expected the name of a PostgreSQL setting: letters, digits, underscores and dots`},
		{"host all app 127.0.0.0/8 scram-sha-256", `include a b c d`, `27: ` + database + `.hba[0] is "include a b c d"; ` + anHBA},
		{"host all app 127.0.0.0/8 scram-sha-256", `local a b peer\nlocal`, `27: ` + database + `.hba[0] is "local a b peer\nlocal"; ` + anHBA},
		{"db.dr.example.com", "db.example.com",
			`32: services.orders.records[0].name is "db.example.com"; expected a name within one of the zones: dr.example.com`},
		{"ttl: 5s", "ttl: 1500ms", `32: services.orders.records[0].ttl is "1500ms"; expected a whole number of seconds`},
		{", target: primary", "", `32: services.orders.records[0] has neither "target" nor "targets"; expected one of them`},
		{"target: primary", "targets: {sao-paulo: 10.0.0.1}",
			`32: services.orders.records[0].targets has no host for fortaleza; expected one for every region of the service`},
		{record, record + "\n" + record,
			`33: services.orders.records[1].name is "db.dr.example.com", as is services.orders.records[0].name on line 32; expected each record once in the cluster`},
		{record, "      - {name: dr.example.com, targets: {sao-paulo: lb.example.com, fortaleza: 10.0.0.1}}",
			`32: services.orders.records[0].targets.sao-paulo leads to the host name "lb.example.com" at the apex of the zone dr.example.com; expected an IP address, or a record below the apex`},
		{record, "  web: {home: virginia, records: [{name: dr.example.com, target: primary}]}",
			`32: services.web.records[0].target is "primary", but the service has no database; expected targets, with a host for each region`},
		{record, `    probes: [{http: {fortaleza: "ftp://h"}}]`,
			`32: services.orders.probes[0].http.fortaleza is "ftp://h"; expected an http:// or https:// URL`},
		{record, `    probes: [{http: {fortaleza: "http://me:secret@h"}}]`,
			`32: services.orders.probes[0].http.fortaleza has a user name or password in it; expected a URL with neither, since this file holds no secrets`},
		{record, `    capacity: [{driver: command, run: ../x, active: 1}]`,
			`32: services.orders.capacity[0].run is "../x"; expected the name of a file in the server's hooks directory, with no path or arguments`},
		{record, `    capacity: [{driver: command, run: x, url: "http://h", active: 1}]`,
			`32: services.orders.capacity[0].url is set, but the command driver does not use it`},
		{record, `    capacity: [{driver: command, run: x, active: 1, standby: 2}]`,
			`32: services.orders.capacity[0].standby is "2"; expected no more than active, which is 1`},
	} {
		if _, err := Parse("f.yaml", []byte(example(t, test.old, test.new))); err == nil || err.Error() != "f.yaml:"+test.want {
			t.Errorf("%s:\ngot:  %v\nwant: f.yaml:%s", test.new, err, test.want)
		}
	}
}

func TestAllErrorsComeAtOnceInOrderOfLine(t *testing.T) {
	text := example(t, "rto: 1m", "rto: 60", "cooldown: 15m", "cooldown: 15m, cooldown: 1m", "provider: builtin",
		"provider: other", "ttl: 5s", "tll: 5s")
	_, err := Parse("f.yaml", []byte(strings.ReplaceAll(text, "\n", "\r\n")))
	if err == nil {
		t.Fatal("no error")
	}
	wantLines(t, strings.Split(err.Error(), "\n"),
		`f.yaml:17: zones.dr.example.com.provider is "other"; expected builtin, route53, rfc2136 or command`,
		`f.yaml:22: services.orders.objectives.rto is "60"; expected a duration with a unit (ms, s, m, h or d), such as 5s`,
		`f.yaml:24: duplicate key "cooldown"; it is already on line 24`,
		`f.yaml:32: services.orders.records[0] has the unknown key "tll" (did you mean "ttl"?); expected name, ttl, target, targets, weights, alias, health_checks or take_over`)
}
