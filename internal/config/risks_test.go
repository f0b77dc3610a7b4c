package config

import (
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/review"
)

const backedUp = `cluster: c
regions: {a: }
servers: {s1: {region: a, address: "s:1"}}
repositories: {near: {path: /near}, far: {s3: {bucket: far, prefix: p}}}
services:
  web: {home: a}
  s: {home: a, backup: {repositories: [near, far], retain: 7d}, database: {
    parameters: {work_mem: 1MB, archive_mode: on, archive_command: ship}, nodes: {x: {region: a, address: "x:1", postgres: "x:2", data_dir: /d}}}}
`

func risksInWords(before, after model.Topology) string {
	var lines []string
	for _, risk := range review.Risks(before, after) {
		lines = append(lines, risk.Consent.Flag()+" "+risk.What)
	}
	return strings.Join(lines, "\n")
}

func TestTurningCrashSafetyOffNeedsConsentOnceInEverySpelling(t *testing.T) {
	with := func(parameter string) model.Topology {
		return mustParse(t, strings.Replace(backedUp, "work_mem: 1MB", parameter, 1))
	}
	safe := mustParse(t, backedUp)
	for _, name := range []string{"fsync", "FSync", "full_page_writes"} {
		for _, value := range []string{"off", "OFF", "of", "false", "Fal", "f", "no", "N", "0", `"off"`} {
			off := with(name + ": " + value)
			for _, before := range []model.Topology{{}, safe, with(name + ": on")} {
				if got := risksInWords(before, off); !strings.HasPrefix(got, "--accept-corruption-risk s turns "+strings.ToLower(name)+" off") {
					t.Errorf("%s: %s gives %q", name, value, got)
				}
			}
			if got := risksInWords(with(name+": off"), off) + risksInWords(off, safe); got != "" {
				t.Errorf("%s: %s, kept or taken out, gives %q", name, value, got)
			}
		}
	}
	if got := risksInWords(safe, with("fsync: on, full_page_writes: t")); got != "" {
		t.Errorf("turning them on gives %q", got)
	}
}

func TestEachWayOfTakingBackupsAwayNeedsConsent(t *testing.T) {
	service := backedUp[strings.Index(backedUp, "  s: {"):]
	for _, test := range []struct{ old, new, want string }{
		{"backup: {repositories: [near, far], retain: 7d}, ", "", "s is no longer backed up"},
		{service, "", "s is removed"},
		{"  s: {", "  t: {", "s is removed"},
		{"[near, far]", "[far]", "the repository near at /near"},
		{"path: /near", "path: /nearer", "the repository near at /near"},
		{"prefix: p", "prefix: q", "the repository far at s3://far/p"},
		{"retain: 7d", "retain: 6d", "for 6d instead of 7d"},
		{"retain: 7d", "retain: 7d, schedule: off", "no more backups by schedule"},
		{"repositories: [near, far], retain: 7d", "engine: pgbackrest, stanza: s", "changes its engine"},
		{", archive_command: ship", "", "stops archiving"},
		{"archive_mode: on", "archive_mode: off", "stops archiving"},
		{"archive_mode: on, ", "", "stops archiving"},

		{", retain: 7d", "", ""},
		{"[near, far]", "[far, near]", ""},
		{"bucket: far", "bucket: far, profile: other", ""},
		{"  web: {home: a}\n", "", ""},
	} {
		got := risksInWords(mustParse(t, backedUp), mustParse(t, strings.Replace(backedUp, test.old, test.new, 1)))
		if (got == "") != (test.want == "") || !strings.Contains(got, test.want) || strings.Contains(got, "\n") {
			t.Errorf("%q for %q: got %q, want %q", test.new, test.old, got, test.want)
		}
	}
	renamed := strings.NewReplacer("{near:", "{close:", "[near", "[close").Replace(backedUp)
	if got := risksInWords(mustParse(t, backedUp), mustParse(t, renamed)); got != "" {
		t.Errorf("another name for the same place gives %q", got)
	}
}
