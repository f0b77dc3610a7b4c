//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// noTests, at the end of a lab's topology, spares it the restore tests of its first backups.
const noTests = "      verify: {schedule: \"off\"}\n"

// appending adds keys to the last section of a lab's topology.
func appending(keys string) func(*lab.Lab, string) string {
	return func(_ *lab.Lab, topology string) string { return topology + keys }
}

// awaitJobs waits until the jobs of a kind, oldest first, are as wanted.
func (c cluster) awaitJobs(kind model.JobKind, what string, wanted func([]model.Job) bool) (jobs []model.Job) {
	c.t.Helper()
	c.await(what, func(ctx context.Context) (err error) {
		if jobs, err = c.client.Jobs(ctx, lab.Service); err != nil {
			return err
		}
		jobs = slices.DeleteFunc(jobs, func(j model.Job) bool { return j.Kind != kind })
		slices.Reverse(jobs)
		return lab.Unless(wanted(jobs), fmt.Sprintf("the jobs are %+v", jobs))
	})
	return jobs
}

// awaitBackups waits until so many backups have succeeded, and returns the last of them. If that
// is a repository's first, it also waits for the restore test that follows.
func (c cluster) awaitBackups(count int) (job model.Job) {
	c.t.Helper()
	c.awaitJobs(model.JobBackup, fmt.Sprintf("backup %d", count), func(jobs []model.Job) bool {
		jobs = slices.DeleteFunc(slices.Clone(jobs), func(j model.Job) bool { return j.Status != model.JobSucceeded })
		if len(jobs) >= count {
			job = jobs[count-1]
		}
		return len(jobs) >= count
	})
	for _, taken := range job.Backups {
		if taken.Untested && !c.service().Backups.NextTest.IsZero() {
			c.awaitJobs(model.JobTest, "the first test of "+string(taken.Repository), func(tests []model.Job) bool {
				return slices.ContainsFunc(tests, func(test model.Job) bool {
					return test.ID > job.ID && test.Repositories[0] == taken.Repository && test.Status != model.JobRunning
				})
			})
		}
	}
	return job
}

func (c cluster) awaitWarning(phrase string) {
	c.t.Helper()
	c.await(fmt.Sprintf("a warning that says %q", phrase), func(context.Context) error {
		warnings := strings.Join(c.service().Warnings, "\n")
		return lab.Unless(strings.Contains(warnings, phrase), "the warnings are: "+warnings)
	})
}

func (c cluster) awaitEvent(phrase string) {
	c.t.Helper()
	c.await(fmt.Sprintf("an event that says %q", phrase), func(ctx context.Context) error {
		events, err := c.client.Events(ctx, api.EventsQuery{})
		found := slices.ContainsFunc(events, func(e model.Event) bool { return strings.Contains(e.Message, phrase) })
		return errors.Join(err, lab.Unless(found, fmt.Sprintf("the events are %+v", events)))
	})
}

// now is the database's own time, as psql prints it.
func (c cluster) now(node lab.Member) string { return c.sql(node, "select clock_timestamp()") }

// endSegment commits a statement and ends its segment, whose name it returns.
func (c cluster) endSegment(node lab.Member, statement string) string {
	c.t.Helper()
	c.sql(node, statement)
	return c.sql(node, "select pg_walfile_name(pg_switch_wal() - 1)")
}

// archived lists a repository's objects of WAL that match a pattern.
func (c cluster) archived(repository model.RepositoryName, pattern string) []string {
	c.t.Helper()
	paths, err := filepath.Glob(filepath.Join(c.RepositoryDir(repository), string(lab.Service), "*", "wal", pattern))
	must.Do(c.t, err)
	return paths
}

func (c cluster) awaitArchived(repository model.RepositoryName, pattern string) {
	c.t.Helper()
	c.await(fmt.Sprintf("%s to have %s", repository, pattern), func(context.Context) error {
		return lab.Unless(len(c.archived(repository, pattern)) > 0, "it has not")
	})
}

// stall makes a repository unusable until the returned function is called.
func (c cluster) stall(repository model.RepositoryName) (mend func()) {
	c.t.Helper()
	must.Do(c.t, os.Chmod(c.RepositoryDir(repository), 0))
	mend = func() { must.Do(c.t, os.Chmod(c.RepositoryDir(repository), 0o755)) }
	c.t.Cleanup(mend)
	return mend
}

// queryRestored runs drctl restore, starts the copy, and returns its answer to a query.
func (c cluster) queryRestored(query string, flags ...string) string {
	c.t.Helper()
	dir := filepath.Join(c.ScratchDir(), "copy-"+strconv.FormatInt(time.Now().UnixMilli(), 36))
	var restored struct {
		Port      int    `json:"port"`
		SocketDir string `json:"socket_dir"`
	}
	r := c.drctl(append([]string{"restore", string(lab.Service), "--into", dir, "--json", "--bin-dir", c.Postgres}, flags...)...).expect(exitDone)
	must.Do(c.t, json.Unmarshal([]byte(r.stdout), &restored))
	run := func(program string, args ...string) string {
		output, err := c.RunPostgresTool(context.Background(), lab.DB2, program, args...)
		must.Do(c.t, err)
		return output
	}
	run("pg_ctl", "start", "-D", dir, "-l", dir+".log")
	defer run("pg_ctl", "stop", "-D", dir, "-m", "immediate")
	return run("psql", "-XAt", "-h", restored.SocketDir, "-p", strconv.Itoa(restored.Port), "-U", "postgres", "-c", query)
}

// verify runs a restore test, which must end with an exit code.
func (c cluster) verify(code int, flags ...string) (job model.Job) {
	c.t.Helper()
	r := c.drctl(append([]string{"backup", "verify", string(lab.Service), "--json"}, flags...)...).expect(code)
	must.Do(c.t, json.Unmarshal([]byte(r.stdout), &job))
	return job
}
