//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/proc"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// The second check hangs for as long as the copy has the table "hang".
const testsOnTheTester = `      verify:
        node: tester
        checks:
          - {name: has-seats, sql: "select count(*) = 1000 from seats"}
          - {name: patient, sql: "select pg_sleep(case when to_regclass('hang') is null then 0 else 600 end) is not null"}
`

// replaced gives a file other content, or with nil removes it, until the test ends.
func replaced(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	if change == nil {
		aside := filepath.Join(t.TempDir(), "aside")
		must.Do(t, os.Rename(path, aside))
		t.Cleanup(func() { must.Do(t, os.Rename(aside, path)) })
		return
	}
	content, err := os.ReadFile(path)
	must.Do(t, err, os.Chmod(path, 0o600), os.WriteFile(path, change(slices.Clone(content)), 0))
	t.Cleanup(func() { must.Do(t, os.WriteFile(path, content, 0)) })
}

func TestRestoreTestFailsAndNamesTheCause(t *testing.T) {
	c := start(t, lab.Options{Backups: true, Tester: true, Edit: appending(testsOnTheTester)})
	c.awaitBackups(1)
	early := c.now(lab.DB1)
	middle := c.endSegment(lab.DB1, createSeats)
	c.endSegment(lab.DB1, "create table more ()")
	good := c.now(lab.DB1)
	equal(t, "the node of the test", c.verify(exitDone, "--to-time", good).Node, lab.Tester.Name)
	scratch := filepath.Join(c.NodeDir(lab.Tester.Name), "scratch")

	fails := func(t *testing.T, moment string, phrases ...string) model.Job {
		t.Helper()
		job := c.in(t).verify(exitFailed, "--repository", "main", "--to-time", moment)
		c.in(t).drctl("backup", "show", fmt.Sprint(job.ID)).expect(exitDone, append(phrases, "--repository main --to-time", "--keep")...)
		c.in(t).awaitWarning(job.Title() + " of main on tester failed")
		c.in(t).awaitEvent(job.Title() + " of main on tester failed")
		return job
	}
	t.Run("a failing check", func(t *testing.T) {
		job := fails(t, early, "has-seats", "FAILED")
		_, err := os.Stat(job.Test.Logs)
		must.Do(t, err)
		again := c.in(t).verify(exitFailed, strings.Fields(job.Repeat())[4:]...)
		_, err = os.Stat(filepath.Join(again.Test.Kept, "PG_VERSION"))
		must.Do(t, err, os.RemoveAll(filepath.Dir(again.Test.Kept)))
		equal(t, "the moment of the repeated test", again.Test.Target, job.Test.Target)
	})
	t.Run("a flipped byte", func(t *testing.T) {
		parts, err := filepath.Glob(filepath.Join(c.RepositoryDir("main"), "*", "*", "data", "*", "0*"))
		must.Do(t, err)
		replaced(t, parts[0], func(content []byte) []byte { content[len(content)/2] ^= 1; return content })
		fails(t, good, "damaged", filepath.Base(parts[0]))
		equal(t, "seats in a real restore, which falls back", c.in(t).queryRestored("select count(*) from seats"), "1000")
	})
	t.Run("a missing segment", func(t *testing.T) {
		replaced(t, c.archived("main", "*/"+middle)[0], nil)
		fails(t, good, middle)
	})
	t.Run("a wrong key", func(t *testing.T) {
		key, err := seal.GenerateKey()
		must.Do(t, err)
		replaced(t, filepath.Join(c.NodeDir(lab.Tester.Name), "backup.key"), func([]byte) []byte { return key.File() })
		fails(t, good, "wrong key")
	})
	t.Run("a crash leaves nothing", func(t *testing.T) {
		c := c.in(t)
		c.sql(lab.DB1, "create table hang ()")
		job := c.verify(exitDone, "--to-time", c.now(lab.DB1), "--detach")
		c.awaitJobs(model.JobTest, "the checks to begin", func([]model.Job) bool {
			job, err := c.client.Job(t.Context(), job.ID)
			return err == nil && job.Progress != nil && job.Progress.Phase == "checks"
		})
		agent, err := c.Processes(lab.Tester.Part(lab.Lone))
		must.Do(t, err, agent[:1].Signal(syscall.SIGKILL))
		c.drctl("backup", "cancel", fmt.Sprint(job.ID), "--yes").expect(exitDone)
		c.await("the scratch instance to be gone", func(context.Context) error {
			entries, err := os.ReadDir(scratch)
			return errors.Join(err, c.Start(lab.Tester),
				lab.Unless(len(entries) == 0 && len(agent.Where(proc.Process.Alive)) == 0, fmt.Sprint("there is still ", entries)))
		})
		c.sql(lab.DB1, "drop table hang")
	})
	t.Run("a stopped archive", func(t *testing.T) {
		c := c.in(t)
		c.drctl("apply", "--yes", "-f", c.editedTopology("archive_timeout: 10s", "archive_timeout: 1h\n      objectives: {rpo: 2s}")).expect(exitDone)
		c.await("the archive to fall behind", func(ctx context.Context) error {
			listings, err := c.client.Backups(ctx, lab.Service)
			if err != nil {
				return err
			}
			newest := listings[0].Windows[len(listings[0].Windows)-1].To
			return lab.Unless(c.sql(lab.DB1, "select now() - '"+newest.Format("2006-01-02 15:04:05Z07")+"' > '4s'") == "t", "it has not")
		})
		fails(t, good, "the WAL archive has stopped or lags")
	})
}
