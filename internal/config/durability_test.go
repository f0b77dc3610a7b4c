package config

import (
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

func TestDurabilityDecidesHowLowTheRPOMayBe(t *testing.T) {
	for _, test := range []struct {
		durability model.Durability
		rpo        time.Duration
		refusal    string
	}{
		{model.Async, 6 * time.Second, ""},
		{model.Async, 5 * time.Second, "expected more than the lease of 5s"},
		{model.Async, 0, "only durability: sync-strict"},
		{model.Sync, time.Second, ""},
		{model.Sync, 0, "only durability: sync-strict"},
		{model.SyncStrict, 0, ""},
	} {
		topology, err := Parse("t.yaml", []byte(durable(test.durability, "objectives: {rpo: "+test.rpo.String()+"}", "", true)))
		if got := topology.Services["s"]; test.refusal != "" {
			requireRefusal(t, err, test.refusal)
		} else if err != nil || got.Durability() != test.durability || got.Objectives.RPO.Std() != test.rpo {
			t.Errorf("%+v gives %+v, %v", test, got, err)
		}
	}
}

func TestCommitsWaitByDefaultWhereverThereCanBeAStandby(t *testing.T) {
	unset := func(text string) string { return strings.Replace(text, "      durability: \n", "", 1) }
	for _, standby := range []bool{true, false} {
		if got := mustParse(t, unset(durable("", "objectives: {rpo: 1s}", "", standby))).Services["s"].Durability(); got != model.Sync {
			t.Errorf("with a standby %t, the default is %s", standby, got)
		}
	}
	cold := strings.Replace(unset(durable("", "strategy: backup-restore\n    backup: {repositories: [r]}", "", true)),
		"y: {region: a", "y: {region: b", 1)
	cold = strings.Replace(cold, "regions: {a: }", "regions: {a: , b: }\nrepositories: {r: {path: /r, region: b}}", 1)
	if got := mustParse(t, cold).Services["s"].Durability(); got != model.Async {
		t.Errorf("with backup-restore, the default is %s", got)
	}
	_, err := Parse("t.yaml", []byte(unset(durable("", "", "synchronous_commit: local", true))))
	requireRefusal(t, err, "set durability: async")
}

func TestCommitsThatWaitNeedAStandbyAndItsDisk(t *testing.T) {
	for text, refusal := range map[string]string{
		durable(model.SyncStrict, "", "", false):                     "with one node no commit would ever end",
		durable(model.Sync, "", "synchronous_commit: off", true):     "expected on or remote_apply",
		durable("synchronous", "", "", true):                         "expected async, sync or sync-strict",
		durable(model.Sync, "failover: {leave_after: 0s}", "", true): "expected a duration from 1s to 1d",
	} {
		_, err := Parse("t.yaml", []byte(text))
		requireRefusal(t, err, refusal)
	}
	mustParse(t, durable(model.Sync, "", "synchronous_commit: remote_apply", false))
	mustParse(t, durable(model.Async, "", "synchronous_commit: off", true))
}

func TestARegionIsNeverLeftUnlessLeaveAfterIsSet(t *testing.T) {
	for keys, want := range map[string]time.Duration{"": 0, ", leave_after: 2m": 2 * time.Minute} {
		topology := mustParse(t, example(t, "lease: 5s", "lease: 5s"+keys))
		if got := topology.Services["orders"].Failover.LeaveAfter.Std(); got != want {
			t.Errorf("%q gives %s, want %s", keys, got, want)
		}
	}
}

// durable is a topology with a lease of 5s, unless the key is failover.
func durable(durability model.Durability, key, parameter string, standby bool) string {
	text := `
cluster: c
regions: {a: }
servers: {s1: {region: a, address: "s:1"}}
services:
  s:
    home: a
    ` + key
	if !strings.HasPrefix(key, "failover") {
		text += "\n    failover: {lease: 5s}"
	}
	text += `
    database:
      durability: ` + string(durability) + `
      parameters: {` + parameter + `}
      nodes:
        x: {region: a, address: "x:1", postgres: "x:2", data_dir: /d}
`
	if standby {
		text += `        y: {region: a, address: "y:1", postgres: "y:2", data_dir: /d}`
	}
	return text
}

func requireRefusal(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want an error with %q", err, phrase)
	}
}
