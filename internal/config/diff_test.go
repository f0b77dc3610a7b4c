package config

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/review"
)

// example returns the example file with each pair of strings replaced.
func example(t testing.TB, replacements ...string) string {
	t.Helper()
	return edited(t, "one-database.yaml", replacements...)
}

func edited(t testing.TB, name string, replacements ...string) string {
	t.Helper()
	data, err := os.ReadFile("../../examples/" + name)
	if err != nil {
		t.Fatal(err)
	}
	text := string(data)
	for pair := range slices.Chunk(replacements, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("the example has no %q", pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

func mustParse(t testing.TB, text string) model.Topology {
	t.Helper()
	topology, err := Parse("f.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return topology
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestDiffFromNothingListsEverything(t *testing.T) {
	wantLines(t, review.Diff(model.Topology{}, mustParse(t, "cluster: c\nregions: {a: }\nservers: {s: {region: a, address: 'h:1'}}")),
		"+ cluster: c", "+ regions.a: {}", "+ servers.s: {address: h:1, region: a}")
}

func TestDiffNamesEachChange(t *testing.T) {
	before := mustParse(t, example(t))
	wantLines(t, review.Diff(before, before))
	wantLines(t, review.Diff(before, mustParse(t, example(t,
		"cooldown: 15m", "cooldown: 1h",
		"max_connections: 200", "app.wait_seconds: 3",
		"    residency: [BR]\n", "",
		"ttl: 5s", "ttl: 90s"))),
		"+ services.orders.database.parameters.app.wait_seconds: 3",
		"- services.orders.database.parameters.max_connections: 200",
		"~ services.orders.failover.cooldown: 15m -> 1h",
		"- services.orders.records: {name: db.dr.example.com, primary: true, ttl: 5s}",
		"+ services.orders.records: {name: db.dr.example.com, primary: true, ttl: 1m30s}",
		"- services.orders.residency: BR")
}

func TestDiffSeesTheOrderOfHBALines(t *testing.T) {
	before := mustParse(t, example(t, `hba: [`, `hba: ["local all all peer", `))
	after := mustParse(t, example(t, `sha-256"]`, `sha-256", "local all all peer"]`))
	wantLines(t, review.Diff(before, after), "~ services.orders.database.hba: the order changes")
}

func TestWarnings(t *testing.T) {
	wantLines(t, review.Warnings(mustParse(t, example(t))))
	wantLines(t, review.Warnings(mustParse(t, example(t,
		"s3: {region: virginia", "s3: {region: fortaleza", "mode: automatic", "mode: manual",
		"db2: {region: fortaleza", "db2: {region: sao-paulo",
		`, dns: "127.0.1.1:5353"`, "", `, dns: "127.0.2.1:5353"`, "", `, dns: "127.0.3.1:5353"`, ""))),
		"losing fortaleza would leave no majority of the servers, so nothing could fail over; spread the servers over three regions",
		"orders has no standby outside sao-paulo, so it cannot survive the loss of that region",
		"no server has a dns address, so nothing answers for the zone dr.example.com")
}
