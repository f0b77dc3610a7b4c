//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/dirstore"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func (c cluster) awaitNoWarning(phrase string) {
	c.t.Helper()
	c.await(fmt.Sprintf("no warning to say %q", phrase), func(context.Context) error {
		warnings := strings.Join(c.service().Warnings, "\n")
		return lab.Unless(!strings.Contains(warnings, phrase), "the warnings are: "+warnings)
	})
}

func TestRepositoryThatIsDamagedOrNotOursSaysSo(t *testing.T) {
	c := start(t, lab.Options{Backups: true})
	first := c.awaitBackups(1).Backups[0].ID
	c.drctl("backup", "list", "orders").expect(exitDone, "passed")
	c.sql(lab.DB1, createSeats)
	part := func(repository string) string {
		paths, err := filepath.Glob(filepath.Join(repository, "orders", "*", "data", first, "00000000"))
		must.Do(t, err)
		return paths[0]
	}
	main, mirror := c.RepositoryDir("main"), c.RepositoryDir("mirror")

	t.Run("a moment outside the window is no failed test", func(t *testing.T) {
		c := c.in(t)
		equal(t, "the test", c.verify(exitFailed, "--to-time", "3 days ago").Status, model.JobSkipped)
		equal(t, "the last test", c.service().Backups.LastTest.Status, model.JobSucceeded)
	})
	t.Run("damage stays known until it is mended", func(t *testing.T) {
		c := c.in(t)
		intact, err := os.ReadFile(part(mirror))
		must.Do(t, err, os.Truncate(part(main), 5000), os.Truncate(part(mirror), 0))
		list := c.drctl("backup", "list", "orders").expect(exitDone, "damage in data/"+first, "DAMAGED", "nothing can be restored")
		equal(t, "a backup has passed", strings.Contains(list.stdout, "passed"), false)
		c.awaitWarning("main has damage that cannot be mended: data/" + first)
		c.drctl("backup", "run", "orders").expect(exitDone, "damage that cannot be mended")
		c.awaitNoWarning("needs a new backup")
		c.awaitWarning("main has damage")

		must.Do(t, os.WriteFile(part(mirror), intact, 0))
		c.drctl("backup", "run", "orders", "--repository", "main").expect(exitDone)
		c.awaitNoWarning("main has damage")
		_, err = os.Stat(part(main) + ".mended-1")
		must.Do(t, err)
	})
	t.Run("a volume that is not mounted", func(t *testing.T) {
		c := c.in(t)
		folder := filepath.Join(mirror, "orders")
		must.Do(t, os.Rename(folder, folder+".away"))
		c.endSegment(lab.DB1, "insert into seats values (0)")
		c.awaitWarning("mount the volume that holds " + mirror)
		c.drctl("backup", "run", "orders", "--repository", "mirror").expect(exitFailed, "mount the volume")
		_, err := os.Stat(folder)
		equal(t, "the mount point is left alone", os.IsNotExist(err), true)
		must.Do(t, os.Rename(folder+".away", folder))
		c.awaitNoWarning("WAL does not reach mirror")
	})
	t.Run("a repository of another key", func(t *testing.T) {
		c := c.in(t)
		key, err := seal.GenerateKey()
		theirs := filepath.Join(c.ScratchDir(), "theirs")
		must.Do(t, err, os.Mkdir(theirs, 0o755), c.HandOver(theirs))
		must.Do(t, repository.Open("theirs", dirstore.New(theirs), key).Archive("orders", "1").Claim(t.Context()))
		c.drctl("apply", "--yes", "--accept-backup-loss", "-f", c.editedTopology(mirror, theirs)).expect(exitDone)
		c.awaitWarning("are encrypted for " + key.String())
		c.drctl("backup", "run", "orders").expect(exitFailed, "main has", "drctl init --backup-key")
		entries, err := os.ReadDir(filepath.Join(theirs, "orders"))
		must.Do(t, err)
		equal(t, "what is in it", len(entries), 1)
	})
}

func TestBackupGoesRoundABadPageAndSurvivesASwitchover(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true, Edit: appending(noTests)})
	c.awaitBackups(1)
	c.sql(lab.DB1, createSeats)
	c.sql(lab.DB1, "checkpoint")
	file, lsn := c.sql(lab.DB1, "select pg_relation_filepath('seats')"), c.sql(lab.DB1, "select pg_current_wal_lsn()")
	c.await("the standby to have the table", func(context.Context) error {
		return lab.Unless(c.sql(lab.DB2, "select pg_last_wal_replay_lsn() >= '"+lsn+"'") == "t", "it has not")
	})
	c.sql(lab.DB2, "checkpoint")
	t.Run("a bad page", func(t *testing.T) {
		replaced(t, filepath.Join(c.DataDir(lab.DB2), file), func(content []byte) []byte {
			copy(content[8192+5000:], "fourteen bytes")
			return content
		})
		c.in(t).drctl("backup", "run", "orders").expect(exitDone, "backing up db2", "block 1 of the file "+file, "went on to db1")
		equal(t, "the node of the backup", c.in(t).awaitBackups(2).Node, lab.DB1.Name)
		c.in(t).awaitWarning("block 1 of the file " + file)
	})

	t.Run("a switchover", func(t *testing.T) { c.in(t).switchOverDuringABackup() })
}

func (c cluster) switchOverDuringABackup() {
	t := c.t
	// A huge file with nothing in it keeps the backup going.
	ballast := filepath.Join(c.DataDir(lab.DB2), "ballast")
	must.Do(t, os.WriteFile(ballast, nil, 0o644), os.Truncate(ballast, 1<<40))
	c.drctl("backup", "run", "orders", "--detach").expect(exitDone)
	c.awaitJobs(model.JobBackup, "the backup to be copying", func(jobs []model.Job) bool {
		job, err := c.client.Job(t.Context(), jobs[len(jobs)-1].ID)
		return err == nil && job.Progress != nil && job.Progress.Done > 100<<20
	})
	c.drctl("switchover", "orders", "--yes").expect(exitDone)
	must.Do(t, os.Remove(ballast))
	jobs := c.awaitJobs(model.JobBackup, "the backup to end", func(jobs []model.Job) bool { return jobs[2].Status != model.JobRunning })
	equal(t, "the backup", fmt.Sprint(jobs[2].Status, jobs[2].Error), "succeeded")
	equal(t, "seats in a copy", c.queryRestored("select count(*) from seats"), "1000")
}

func TestRestoreTestGoesWhereTheRepositoryLeadsAndIsSkippedWithoutItsNode(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true, Tester: true, Edit: appending("      verify: {node: tester, schedule: \"off\"}\n")})
	c.awaitBackups(1)
	c.verify(exitDone, "--repository", "main")

	key, err := nodedir.ReadBackupKey(filepath.Join(c.NodeDir("admin"), "backup.key"))
	stray := filepath.Join(t.TempDir(), "00000009.history")
	must.Do(t, err, os.WriteFile(stray, []byte("1\tFF/0\ta copy that somebody promoted\n"), 0o600))
	system := backup.SystemID(c.sql(lab.DB1, "select system_identifier from pg_control_system()"))
	must.Do(t, repository.Open("mirror", dirstore.New(c.RepositoryDir("mirror")), key).Archive("orders", system).PushWAL(t.Context(), stray))
	c.drctl("backup", "verify", "orders", "--repository", "mirror").
		expect(exitFailed, "alone would follow timeline 9, and the live database is on timeline 1")

	c.killHosts(lab.Tester)
	equal(t, "a test with its node down", c.verify(exitFailed, "--repository", "main").Status, model.JobSkipped)
	equal(t, "a warning about main", strings.Contains(fmt.Sprint(c.service().Warnings), "of main"), false)
}
