//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/generated"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// varying is what differs between two runs of the same commands, in the order in which it is masked.
var varying = []struct {
	pattern *regexp.Regexp
	mask    string
}{
	// Whether these lines are printed depends on when drctl looks.
	{regexp.MustCompile(`(?m)^ +((fetch|replay|start)\b.*|\+\S+ +\w+ +running.*|its readiness checks passed .*)$`), ""},
	{regexp.MustCompile(`(?m)^( +the client failed from .*\n)+`), "OUTAGES\n"},
	{regexp.MustCompile(`(?m)( fail from s2, s3:) .*$`), "$1 ERROR"},
	// A standby takes some seconds to notice that its primary is gone.
	{regexp.MustCompile(`(?m)(not )?streaming from db1.*$`), "STREAM"},
	{regexp.MustCompile(`leader s\d`), "leader SERVER"},
	{regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?( UTC|\+00)`), "TIME"},
	{regexp.MustCompile(`\d+(\.\d+){3}:\d+`), "ADDRESS"},
	{regexp.MustCompile(`\b[0-9A-F]+/[0-9A-F]+\b`), "LSN"},
	{regexp.MustCompile(`\b(\d+(\.\d+)?(ms|µs|s|m))+\b`), "DURATION"},
	{regexp.MustCompile(`\d+(\.\d+)?(%| [kMG]B| segments?| writes)`), "AMOUNT"},
}

// masked returns a sample's words, less what varies.
func masked(sample string) []string {
	for _, v := range varying {
		sample = v.pattern.ReplaceAllString(sample, v.mask)
	}
	return strings.Fields(sample)
}

// transcript writes a command and its output as the manual shows them: with the paths of an ordinary host.
func (c cluster) transcript(command string, r result) string {
	ordinary := strings.NewReplacer(c.ScratchDir(), "/srv", c.Postgres, "/usr/lib/postgresql/15/bin", "runuser -u nobody -- ", "")
	return ordinary.Replace(fmt.Sprintf("```console\n$ drctl %s\n%s```\n", command, r.expect(exitDone).stdout))
}

// manualShows compares a transcript with the block of that name in each of the pages, or rewrites those blocks.
func manualShows(t *testing.T, name, transcript string, pages ...string) error {
	t.Helper()
	for _, page := range pages {
		path := filepath.Join("../docs", page)
		if generated.Rewriting() {
			generated.Part(t, path, name, transcript)
		} else if !slices.Equal(masked(generated.ReadPart(t, path, name)), masked(transcript)) {
			return fmt.Errorf("%s in %s is out of date; run make samples. The output is now:\n%s", name, page, transcript)
		}
	}
	return nil
}

// awaitStatusSample waits for a status that has the phrases, which tell that it has settled, and that the pages show.
func (c cluster) awaitStatusSample(t *testing.T, state model.ServiceState, phrases []string, pages ...string) {
	t.Helper()
	c.await("the status that the manual shows", func(context.Context) error {
		r := c.drctl("status")
		said := strings.Join(strings.Fields(r.stdout), " ")
		for _, phrase := range append(phrases, "orders is "+string(state)) {
			if !strings.Contains(said, phrase) {
				return fmt.Errorf("it does not say %q:\n%s", phrase, r.stdout)
			}
		}
		return manualShows(t, "status-"+string(state), c.transcript("status", r), pages...)
	})
}

func TestManualShowsRealOutput(t *testing.T) {
	// The hook keeps a failover from ending for as long as the file is there.
	const hook = "#!/bin/sh\nwhile [ -e \"$(dirname \"$0\")/../../../scratch/hold\" ]; do sleep 0.1; done\n"
	c := start(t, lab.Options{
		Mode: model.Manual, Lease: 5 * time.Second, Leader: lab.LeaderAway, Backups: true, Drills: true,
		Hooks: map[string]string{"scale": hook},
		Edit:  func(_ *lab.Lab, topology string) string { return quickDNS(topology) + noTests + scaleByCommand },
	})
	c.awaitBackups(1)
	c.awaitStatusSample(t, model.Protected, []string{"has every commit", "fortaleza up up sao-paulo up up"}, "operations.md", "tutorial.md")

	c.sql(lab.DB1, createSeats)
	before := c.sql(lab.DB1, "select clock_timestamp() at time zone 'UTC'") + "+00"
	c.sql(lab.DB1, "drop table seats")
	copied := filepath.Join(c.ScratchDir(), "copy")
	restore := c.drctl("restore", "orders", "--into", copied, "--to-time", before, "--bin-dir", c.Postgres)
	command := fmt.Sprintf("restore orders --into %s --to-time %q", copied, before)
	must.Do(t, manualShows(t, "restore", c.transcript(command, restore), "backups.md"))

	drill := c.drctl("drill", "run", "quarterly", "--yes")
	must.Do(t, manualShows(t, "drill", c.transcript("drill run quarterly --yes", drill), "drills.md"))

	c.awaitState(model.Protected)
	c.awaitLossless(lab.DB2)
	hold := filepath.Join(c.ScratchDir(), "hold")
	must.Do(t, os.WriteFile(hold, nil, 0o644))
	c.killRegion(lab.Home)
	const applicationFails = "in sao-paulo fail from s2, s3"
	lost := []string{"writes have stopped", "db1 fail from s2, s3", applicationFails, "fortaleza up up sao-paulo down down"}
	c.awaitStatusSample(t, model.Blocked, lost, "operations.md")

	c.drctl("failover", "orders", "--yes", "--detach").expect(exitDone)
	promoted := []string{"db2 fortaleza primary primary", applicationFails, "fortaleza up up"}
	c.awaitStatusSample(t, model.FailingOver, promoted, "operations.md")
	must.Do(t, os.Remove(hold))
	c.awaitStatusSample(t, model.Degraded, promoted, "operations.md")
}
