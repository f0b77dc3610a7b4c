package config

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/review"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
	"github.com/failoverd/failoverd/internal/testkit/fuzztest"
)

// checkFile holds for any bytes: they are refused with lines and reasons, or give a
// topology that the rest of the program can trust.
func checkFile(t *testing.T, text string) {
	defer func() {
		if t.Failed() {
			t.Logf("the file:\n%s", text)
		}
	}()
	topology, err := Parse("f.yaml", []byte(text))
	if err == nil {
		checkAccepted(t, topology)
		return
	}
	problems, _ := errors.AsType[yamltree.Errors](err)
	if len(problems) == 0 || len(problems) > yamltree.MaxProblems+1 {
		t.Errorf("%d problems in the error %v", len(problems), err)
	}
	lines := 1 + strings.Count(text, "\n") + strings.Count(text, "\r")
	for _, p := range problems {
		if p.Line < 1 || p.Line > lines || p.Message == "" || len(p.Message) > yamltree.MaxProblemBytes+len("...") ||
			!model.IsPrintable(strings.ReplaceAll(p.Message, "\ufffd", "")) ||
			strings.Contains(p.Message, "%!") && !strings.Contains(text, "%!") {
			t.Errorf("a file of %d lines has the problem %q", lines, p)
		}
	}
}

func checkAccepted(t *testing.T, topology model.Topology) {
	if !model.IsName(topology.Cluster) || len(topology.Servers)%2 == 0 {
		t.Errorf("accepted the cluster %q with %d servers", topology.Cluster, len(topology.Servers))
	}
	var stored model.Topology
	if data, err := json.Marshal(topology); err != nil || json.Unmarshal(data, &stored) != nil || !reflect.DeepEqual(stored, topology) {
		t.Errorf("it changes on its way through JSON: %v, %q", err, review.Diff(topology, stored))
	}
	if slices.Contains(slices.Concat(review.Warnings(topology), review.Diff(model.Topology{}, topology)), "") {
		t.Error("a warning or a change is empty")
	}
	for name, s := range topology.Services {
		for _, region := range append(s.Regions(), s.Home) {
			if _, known := topology.Regions[region]; !known {
				t.Errorf("%s is in the unknown region %q", name, region)
			}
		}
		for _, book := range []model.RunbookName{s.FailoverRunbook(), s.SwitchoverRunbook()} {
			if _, known := topology.Runbook(book); !known {
				t.Errorf("%s has the unknown runbook %q", name, book)
			}
		}
		if lease := s.Failover.Lease.Std(); lease < 2*time.Second || lease > 10*time.Minute || slices.Contains(topology.Needed(name), name) {
			t.Errorf("%s has a lease of %s, and needs %q", name, lease, topology.Needed(name))
		}
	}
	for name, book := range topology.Runbooks {
		if err := book.Validate(); err != nil || len(book.Steps) == 0 {
			t.Errorf("accepted the runbook %s of %d steps: %v", name, len(book.Steps), err)
		}
	}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, drill := range topology.Drills {
		service, known := topology.Services[drill.Service]
		if !known || (drill.Kind == model.GameDay) != (drill.Fault != nil) || drill.Fault != nil &&
			!slices.Contains(service.AllowFaults, drill.Fault.Kind) {
			t.Errorf("accepted the drill %s: %+v", name, drill)
		}
		if next := drill.Schedule.Next(now); drill.Schedule != (model.Schedule{}) && !next.After(now) {
			t.Errorf("the drill %s is next due at %s", name, next)
		}
	}
}

func examples(f *testing.F) (texts []string) {
	files, _ := filepath.Glob("../../examples/*.yaml")
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		texts = append(texts, regexp.MustCompile(`(?m)^#.*\n| +#.*$`).ReplaceAllString(string(data), ""))
	}
	return texts
}

func FuzzYAML(f *testing.F) {
	f.Add(example(f))
	f.Add("x-a: &a {b: !!str c}\n? d\n: |\n  e\n<<: [*a]\n")
	f.Add("%YAML 1.2\n---\ncluster: >-\n  c\nregions: {a: , 'b': {}}\nservers: {s: {region: a, address: \"\\x68:1\"}}\n...\n")
	f.Fuzz(func(t *testing.T, text string) { fuzztest.Quickly(t, func() { checkFile(t, text) }) })
}

var (
	piece = regexp.MustCompile(`"[^"\n]*"|[\w./%@-]+|\[[^][\n]*\]|\{[^{}\n]*\}`)
	odd   = []string{
		"", "[]", "{}", "[[]]", "[~]", "{a: }", `""`, "~", "true", "off", "0", "-1", "1e999", "99999999999999999999", "0s",
		"1ms", "9999d", "2562047h",
		"9999d2562047h", "0.0000000001s", "NaN%", "-0%", `"\e[2J"`, `"\xff"`, `"%s"`, "*a", "&a", "!!map", strings.Repeat("n", 300),
		`"0 0 29 2 *"`, `"0 0 30 2 *"`, `"@every 1s"`, `"*/0 * * * 1-7"`, "Pacific/Apia", `"[::]:0"`, `"http://[::1%25x]/"`,
	}
)

// fuzzEdits makes mistakes that are mostly still YAML, and so reach the rules behind it.
// Only the part of each file after the text in fixed is edited.
func fuzzEdits(f *testing.F, fixed string, files ...string) {
	words := slices.Compact(slices.Sorted(slices.Values(piece.FindAllString(strings.Join(files, "\n"), -1))))
	for _, file := range files {
		mustParse(f, file)
	}
	fuzztest.Run(f, 100, func(t *testing.T, d *fuzztest.Dice) {
		before, after, _ := strings.Cut(fuzztest.Pick(d, files...), fixed)
		lines := strings.Split(after, "\n")
		for range 1 + d.Roll(3) {
			at := d.Roll(len(lines))
			places := piece.FindAllStringIndex(lines[at], -1)
			switch edit := d.Roll(8); {
			case edit == 0 || len(places) == 0:
				lines[at] = ""
			case edit == 1:
				lines = slices.Insert(lines, at, fuzztest.Pick(d, lines...))
			default:
				place := fuzztest.Pick(d, places...)
				lines[at] = lines[at][:place[0]] + fuzztest.Pick(d, fuzztest.Pick(d, words, odd)...) + lines[at][place[1]:]
			}
		}
		checkFile(t, before+fixed+strings.Join(lines, "\n"))
	})
}

func FuzzTopology(f *testing.F) { fuzzEdits(f, "", examples(f)...) }

func FuzzDrills(f *testing.F) { fuzzEdits(f, "\ndrills:\n", edited(f, "game-day.yaml")) }

func FuzzRunbooks(f *testing.F) {
	fuzzEdits(f, "\nrunbooks:\n", example(f, "    home:", "    runbooks: {failover: own}\n    home:")+`  web: {home: fortaleza}
notifications: {pager: {driver: webhook, url: "http://h/", secret_env: S}}
runbooks:
  own:
    steps:
      - {kind: approval, message: "go?", timeout: 1h, on_timeout: approve}
      - {id: banner, kind: command, run: banner, args: [up], on_failure: continue, undo: {kind: http, url: "http://h/", status: 204}}
      - {kind: fence, needs: [approval], deadline: 1m}
      - {kind: promote, retries: 3}
      - {kind: sql, database: shop, sql: "select true"}
      - {kind: http, method: POST, url: {sao-paulo: "http://a/", fortaleza: "http://b/"}, body: "x", token_env: T}
      - {kind: wait, for: 90s, needs: []}
      - {kind: dns, needs: [sql, wait]}
      - {kind: runbook, service: web, runbook: planned}
      - {kind: notify, message: "done", to: [pager]}
  planned:
    steps: [{kind: prepare}, {kind: drain}, {kind: fence}, {kind: promote}, {kind: dns}, {kind: verify}, {kind: scale-down}]
`)
}
