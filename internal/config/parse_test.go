package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/review"
)

func TestEveryKeyIsReadAndTheRestHaveDefaults(t *testing.T) {
	got := mustParse(t, `
cluster: c
regions: {a: {jurisdiction: NO}, b: }
servers: {s: {region: a, address: "S.Example.com:07400", dns: ":53", health: "[::1]:80"}}
zones: {DR.example.com.: }
services:
  plain:
    home: a
    database:
      bin_dir: /pg/bin/
      parameters: {TimeZone: UTC, log_file_mode: 0600, jit: off, random_page_cost: 1.10, search_path: ""}
      nodes:
        x: {region: a, address: "x:1", postgres: "x:2", data_dir: /d}
        y: {region: b, address: "y:1", postgres: "y:2", data_dir: /d, bin_dir: /own}
  web:
    home: a
    strategy: pilot-light
    objectives: {rto: 1d12h}
    failover: {mode: automatic, cooldown: 0s, restart_budget: 1m, slow_after: 250ms}
    probes: [{http: {a: "https://a/ready?by=a@b"}, ca_file: ca.pem}, {tcp: {b: "b:80"}}]
    records: [{name: dr.example.com, targets: {a: 10.0.0.1, b: "FD00::0:1"}}]
    capacity:
      - {driver: command, run: scale.sh, active: 10, standby: 2}
      - {driver: webhook, url: "http://h", token_env: TOKEN, active: 1, timeout: 9s}
`)
	const second, minute = model.Duration(time.Second), model.Duration(time.Minute)
	readiness := model.ReadinessSettings{
		Every: 10 * minute, DrillWithin: model.Duration(100 * model.OneDay), TestWithin: model.Duration(35 * model.OneDay),
	}
	want := model.Topology{
		Cluster: "c",
		Regions: map[model.RegionName]model.Region{"a": {Jurisdiction: "NO"}, "b": {}},
		Servers: map[model.MemberName]model.Server{"s": {Region: "a", Address: "s.example.com:7400", DNS: "0.0.0.0:53", Health: "[::1]:80"}},
		Zones:   map[model.DomainName]model.Zone{"dr.example.com": {Provider: model.ProviderBuiltin}},
		Services: map[model.ServiceName]model.Service{
			"plain": {
				Home: "a", Strategy: model.WarmStandby, Objectives: model.Objectives{RTO: 5 * minute, RPO: minute},
				Failover: model.Failover{Mode: model.Manual, Lease: 30 * second, Cooldown: 15 * minute,
					RestartBudget: 30 * second, SlowAfter: second},
				Availability: 99.9, Readiness: readiness,
				Database: &model.Database{
					Driver: model.DriverPostgres, Durability: model.Sync,
					Parameters: map[string]string{"timezone": "UTC", "log_file_mode": "0600", "jit": "off", "random_page_cost": "1.10", "search_path": ""},
					Nodes: map[model.MemberName]model.Node{
						"x": {Region: "a", Address: "x:1", Postgres: "x:2", DataDir: "/d", BinDir: "/pg/bin"},
						"y": {Region: "b", Address: "y:1", Postgres: "y:2", DataDir: "/d", BinDir: "/own"},
					},
				},
			},
			"web": {
				Home: "a", Strategy: model.PilotLight, Objectives: model.Objectives{RTO: 36 * 60 * minute, RPO: minute},
				Failover:     model.Failover{Mode: model.Automatic, Lease: 5 * second, RestartBudget: minute, SlowAfter: second / 4},
				Availability: 99.9,
				Readiness:    readiness,
				Probes: []model.Probe{
					{HTTP: map[model.RegionName]string{"a": "https://a/ready?by=a@b"}, CAFile: "ca.pem"},
					{TCP: map[model.RegionName]model.Address{"b": "b:80"}},
				},
				Records: []model.DNSRecord{{Name: "dr.example.com",
					TTL: 5 * second, Targets: map[model.RegionName]model.Host{"a": "10.0.0.1", "b": "fd00::1"}}},
				Capacity: []model.Capacity{
					{Driver: model.DriverCommand, Run: "scale.sh", Active: 10, Standby: 2, Timeout: 5 * minute},
					{Driver: model.DriverWebhook, URL: "http://h", TokenEnv: "TOKEN", Active: 1, Timeout: 9 * second},
				},
			},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("differs by:\n%s", strings.Join(review.Diff(want, got), "\n"))
	}
	var stored model.Topology
	if data, err := json.Marshal(got); err != nil || json.Unmarshal(data, &stored) != nil || !reflect.DeepEqual(stored, got) {
		t.Errorf("a trip through JSON gave %+v", stored)
	}
}

func TestDefaultRPOGrowsWithTheLease(t *testing.T) {
	topology := mustParse(t, example(t, "rto: 1m, rpo: 30s", "", "lease: 5s", "lease: 2m"))
	if got := topology.Services["orders"].Objectives.RPO.Std(); got != 4*time.Minute {
		t.Errorf("got %s", got)
	}
}

func TestServersOnTheirOwnHostsMayListenAlike(t *testing.T) {
	file := "cluster: c\nregions: {a: }\nservers:\n"
	for i := range 3 {
		file += fmt.Sprintf("  s%d: {region: a, address: '10.0.0.%[1]d:1', dns: '0.0.0.0:53', health: '127.0.0.1:80'}\n", i+1)
	}
	mustParse(t, file)
}

func TestOtherSpellingsReadAsTheCleanFile(t *testing.T) {
	clean := example(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":  "\ufeff" + clean,
		"UTF-16":           utf16,
		"Latin-1 comment":  "# S\xe3o Paulo\n" + clean,
		"document markers": "%YAML 1.2\n---\n" + clean + "...\n",
		"tag":              example(t, "home: sao-paulo", "home: !!str sao-paulo"),
		"folded line": example(t, `["host all app 127.0.0.0/8 scram-sha-256"]`,
			"\n        - >\n          host all app\n          127.0.0.0/8 scram-sha-256"),
		"anchors": "x-a: &a {mode: automatic, lease: 9s}\nx-b: &b\n  mode: manual\nx-home: &home sao-paulo\n" +
			example(t, "{mode: automatic, lease: 5s,", "{lease: 5s, <<: [*a, *b],", "home: sao-paulo", "<<: {home: *home}"),
	} {
		if got, err := Parse("f.yaml", []byte(text)); err != nil || !reflect.DeepEqual(got, mustParse(t, clean)) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestFilesThatCannotBeRead(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{"# nothing\n", "1: the file is empty; expected at least cluster, regions and servers"},
		{"- a", "1: the file is a list; expected a mapping with the keys cluster, aws, regions, servers, zones, repositories, agents, proxies, " +
			"notifications, runbooks, classes, services or drills"},
		{"a: 1\nb: [", "2: this is not valid YAML: sequence end token ']' not found"},
		{"a: 1\nb: \x00", "2: found the control character U+0000; expected text in UTF-8, or in UTF-16 with a byte-order mark"},
		{"a: &a [*a]", `1: the alias "*a" has no anchor; expected one that is complete before this line`},
		{"# pasted\ncluster:\u00a0c\nregions: {}",
			"2: this is not valid YAML: the line has a no-break space (U+00A0), which is not a space in YAML; unexpected key name"},
		{"a: !include b", `1: found the tag "!include"; expected a plain value`},
		{example(t) + "---\ncluster: other\n", "34: a second YAML document starts here; expected one for the whole cluster"},
		{example(t) + "---\n---\ncluster: other\n", "35: a second YAML document starts here; expected one for the whole cluster"},
	} {
		if _, err := Parse("f.yaml", []byte(test.text)); err == nil || err.Error() != "f.yaml:"+test.want {
			t.Errorf("%.40q:\ngot:  %v\nwant: f.yaml:%s", test.text, err, test.want)
		}
	}
}
