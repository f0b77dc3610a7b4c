package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/review"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
)

func TestEveryExampleIsValidAndSurvivesBeingStored(t *testing.T) {
	files, _ := filepath.Glob("../../examples/*.yaml")
	if len(files) < 4 {
		t.Fatalf("the examples are %q", files)
	}
	for _, file := range files {
		topology := parseExample(t, filepath.Base(file))
		var stored model.Topology
		if data, err := json.Marshal(topology); err != nil || json.Unmarshal(data, &stored) != nil || !reflect.DeepEqual(stored, topology) {
			t.Errorf("%s changes on its way through JSON: %v, %q", file, err, review.Diff(topology, stored))
		}
	}
}

func editedExample(t *testing.T, name string, pairs ...string) []byte {
	t.Helper()
	data, err := os.ReadFile("../../examples/" + name)
	if err != nil || (len(pairs) > 0 && !strings.Contains(string(data), pairs[0])) {
		t.Fatalf("%s lacks %q: %v", name, pairs, err)
	}
	return []byte(strings.NewReplacer(pairs...).Replace(string(data)))
}

func parseExample(t *testing.T, name string, pairs ...string) model.Topology {
	t.Helper()
	topology, err := Parse(name, editedExample(t, name, pairs...))
	if err != nil {
		t.Fatal(err)
	}
	return topology
}

func TestServiceOverridesItsClassKeyByKey(t *testing.T) {
	s := parseExample(t, "ticketing.yaml", "class: payments\n",
		"class: payments\n    objectives: {rto: 1m}\n    failover: {lease: 3s}\n").Services["payments"]
	got := fmt.Sprint(s.Objectives, s.Availability, s.Failover.Mode, s.Failover.Lease, s.Durability(), s.Residency)
	if want := "{1m0s 0s} 99.99automatic3ssync-strict[BR]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPrintedRunbookReadsBackTheSame(t *testing.T) {
	const own = `  own:
    steps:
      - {kind: approval, message: "say \"no\": # it's {fine}\nreally, ação", timeout: 1h, on_timeout: approve}
      - {kind: wait, for: 90s}
      - {id: a, kind: command, run: x, args: ["", "null", "a b", "-1"], retries: 0, on_failure: abort, undo: {kind: http, url: "http://h/?a=b", status: 204, token_env: T}}
      - {kind: runbook, service: payments, runbook: failover}
      - {kind: fence}
      - {kind: promote}
      - {kind: dns}
`
	topology := parseExample(t, "ticketing.yaml", "\nrunbooks:\n", "\nrunbooks:\n"+own)
	for _, name := range topology.RunbookNames() {
		book, _ := topology.Runbook(name)
		book.Name = "copy"
		printed := "  " + strings.ReplaceAll(FormatRunbook(book), "\n", "\n  ")
		if again := parseExample(t, "ticketing.yaml", "\nrunbooks:\n",
			"\nrunbooks:\n"+printed+"\n").Runbooks["copy"]; !reflect.DeepEqual(again, book) {
			t.Errorf("%s reads back as\n%s", printed, FormatRunbook(again))
		}
	}
}

func TestWhatCannotHoldIsRefused(t *testing.T) {
	const fence, ticketing, gameDay = "      - {kind: fence}\n", "ticketing.yaml", "game-day.yaml"
	for _, test := range []struct{ file, old, new, want string }{
		{ticketing, fence, "", "steps[0] (promote) must come after a fence"},
		{ticketing, "{kind: promote}", "{kind: promote, needs: []}", "(promote) must come after a fence"},
		{ticketing, "{kind: fence}", "{kind: fence, needs: [fence]}", "(fence) needs itself through a cycle"},
		{ticketing, "{kind: fence}", "{kind: fence, on_failure: continue}", "cannot go on without its fence"},
		{ticketing, "{kind: fence}", "{kind: fense}", `did you mean "fence"?`},
		{ticketing, "{kind: fence}", "{kind: fence, sql: x}", `has the unknown key "sql"`},
		{ticketing, "{kind: fence}", "{kind: fence, undo: {kind: promote}}", "expected http, sql, command or notify"},
		{ticketing, "{kind: dns}", "{kind: dns, needs: [scale]}", "(dns) must come after the promote step"},
		{ticketing, "      - {kind: dns}\n", "", "has no dns step"},
		{ticketing, "[refresh, scale]", "[refresh, scales]", `needs the unknown step "scales"`},
		{ticketing, "{kind: dns}", "{kind: approval, needs: [refresh]}\n      - {kind: dns}", "(refresh) would run before the approval"},
		{ticketing, "to: [chat]", "to: [mail]", "expected chat or pager"},
		{ticketing, fence, fence + "      - {kind: runbook, service: catalog}\n", "back to catalog; expected no cycle"},
		{ticketing, `{sao-paulo: "http://10.1.2.3:8080/warm", `, "{", "has no URL for sao-paulo"},
		{ticketing, "{failover: catalog-failover}", "{switchover: catalog-failover}", "it has no drain step"},
		{ticketing, "{failover: catalog-failover}", "{failover: switchover}", "needs a primary that runs"},
		{ticketing, "class: analytics\n", "class: analytics\n    runbooks: {failover: failover}\n", "it has no restore step"},
		{ticketing, "durability: sync-strict", "durability: sync", "which only durability: sync-strict can promise"},
		{ticketing, "rto: 15m", "rto: 5s", "more than the lease of 5s, since a failover waits"},
		{ticketing, "99.99%", "0.9999", "a percentage from 50%"},
		{ticketing, "class: catalog", "class: catalogue", `did you mean "catalog"?`},
		{ticketing, "pay2: {region: fortaleza", "pay2: {region: virginia", "within the service's residency"},
		{ticketing, "rpo: 24h", "rpo: 1m", "more than archive_timeout and the lease together"},
		{ticketing, "region: fortaleza\n    s3", "region: sao-paulo\n    s3", "every repository is in sao-paulo"},
		{ticketing, "bi2: {region: fortaleza", "bi2: {region: sao-paulo", "there is no node outside sao-paulo"},
		{ticketing, "[payments, catalog]", "[storefront]", "leads back to storefront"},
		{ticketing, "    strategy: active-active\n", "", "only a service with strategy: active-active"},
		{ticketing, "{sao-paulo: 3, fortaleza: 1}", "{sao-paulo: 3}", "a weight for each of them"},
		{ticketing, "fortaleza: 10.2.4.1}", "fortaleza: lb.example.com}", "targets of different kinds"},
		{ticketing, "secret_env: SLACK_URL", `url: "https://hooks.example.com/x"`, "Slack's URL is a secret"},
		{ticketing, ", secret_file: pagerduty.key", "", `neither "secret_file" nor "secret_env"`},
		{ticketing, "approval_timeout: 15m, ", "", "on_timeout is set, but approval_timeout is not"},
		{ticketing, "\nclasses:\n", "\nclasses:\n  spare: {objectives: {rto: 5}}\n", "classes.spare.objectives.rto"},
		{gameDay, "s3: {region: virginia", "s3: {region: sao-paulo", "losing sao-paulo would leave no majority"},
		{gameDay, "kill, isolate,", "kill,", "which orders does not allow"},
		{gameDay, "    fault: {kind: latency", "    schedule: \"@monthly\"\n    fault: {kind: latency", "nobody would be asked"},
		{gameDay, "to: fortaleza", "to: virginia", "expected fortaleza, sao-paulo, db1 or db2"},
		{gameDay, ", latency: 400ms", "", `lacks the required key "latency"`},
		{gameDay, `kind: rehearsal,`, `kind: rehearsal, fault: {kind: kill},`, "a rehearsal does not use it"},
	} {
		_, err := Parse(test.file, editedExample(t, test.file, test.old, test.new))
		if problems, _ := errors.AsType[yamltree.Errors](err); len(problems) != 1 || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q for %q: got %v, want only %q", test.new, test.old, err, test.want)
		}
	}
}
