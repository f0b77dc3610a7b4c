package restore

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// scaleVariable replaces pgbench's scale of 105, which makes 1.6 GB of data. The
// WAL is 10 MiB for each unit.
const scaleVariable = "FAILOVERD_BENCH_SCALE"

const mebibyte = 1 << 20

func benchScale(b *testing.B) int {
	scale, err := strconv.Atoi(cmp.Or(os.Getenv(scaleVariable), "105"))
	if err != nil || scale < 1 {
		b.Fatalf("%s is %q; expected a scale for pgbench, such as 10", scaleVariable, os.Getenv(scaleVariable))
	}
	return scale
}

func standing(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func timed(work func()) time.Duration {
	// What an earlier step left for the disk is not this one's.
	syscall.Sync()
	began := time.Now()
	work()
	return time.Since(began)
}

func pgbenchSite(b *testing.B, scale int, settings ...string) *site {
	server := pgtest.Init(b, "--wal-segsize=16")
	server.Configure("shared_buffers = 1GB", "max_wal_size = 8GB", "wal_keep_size = 0", "synchronous_commit = off", "wal_recycle = off")
	server.Start("-c wal_level=minimal -c max_wal_senders=0")
	pgtest.Run(b, "pgbench", "-i", "-q", "-s", strconv.Itoa(scale), server.DSN("postgres"))
	server.Stop()
	server.Configure(append(settings, "shared_buffers = 128MB")...)
	server.Start()
	return newSite(b, server)
}

// work runs pgbench's transaction, inside the server where it is quickest, until
// it has made so much WAL. It returns the new segments.
func (s *site) work(scale int) []string {
	s.server.Exec("select pg_create_physical_replication_slot('keep', true)")
	s.server.Exec(fmt.Sprintf(`do $$ declare a int; t int; b int; d int; goal pg_lsn := pg_current_wal_insert_lsn() + %d;
	begin while pg_current_wal_insert_lsn() < goal loop
		a := 1 + floor(random() * 100000 * %d); t := 1 + floor(random() * 10 * %[2]d); b := 1 + floor(random() * %[2]d);
		d := random() * 10000 - 5000;
		update pgbench_accounts set abalance = abalance + d where aid = a;
		update pgbench_tellers set tbalance = tbalance + d where tid = t;
		update pgbench_branches set bbalance = bbalance + d where bid = b;
		insert into pgbench_history values (t, b, a, d, now());
		commit;
	end loop; end $$`, scale*10*mebibyte, scale))
	s.beat()
	return slices.DeleteFunc(s.server.SwitchWAL(), func(path string) bool {
		has, _ := s.archive().HasWAL(s.t.Context(), filepath.Base(path))
		return has
	})
}

// push archives as many segments at once as an agent does.
func (s *site) push(paths []string) {
	var group errgroup.Group
	group.SetLimit(min(4, runtime.GOMAXPROCS(0)+1))
	archive := s.archive()
	for _, path := range paths {
		group.Go(func() error { return archive.PushWAL(s.t.Context(), path) })
	}
	must.Do(s.t, group.Wait())
}

// contest is a database that both programs back up, archive and restore.
type contest struct {
	*site
	program, home string
}

func newContest(b *testing.B, scale int) contest {
	program, err := exec.LookPath("pgbackrest")
	if err != nil {
		pgtest.Missing(b, fmt.Errorf("%w; install it with `sudo apt-get install pgbackrest`", err))
	}
	c := contest{program: program, home: pgtest.TempDir(b)}
	// While the file "hold" exists, segments pile up for the timed archiving.
	c.site = pgbenchSite(b, scale, "archive_mode = on",
		fmt.Sprintf("archive_command = 'test ! -e %s/hold && %s --config=%[1]s/conf --stanza=bench archive-push %%p'", c.home, program))
	must.Do(b, os.WriteFile(c.home+"/conf", fmt.Appendf(nil, pgBackRestConfig, c.home, c.server.DataDir, c.server.SocketDir), 0o644))
	c.peer("stanza-create")
	c.peer("check")
	return c
}

func (c contest) peer(args ...string) {
	pgtest.Run(c.t, c.program, append([]string{"--config=" + c.home + "/conf", "--stanza=bench"}, args...)...)
}

// race runs the two in turn, pgBackRest by turns with one and two processes for
// each core, and prints the best time of each.
func race(what string, rounds int, ours func() time.Duration, theirs func(processes string) time.Duration) {
	var our, their []time.Duration
	for round := range rounds {
		their = append(their, theirs(fmt.Sprint("--process-max=", (1+round%2)*runtime.NumCPU())))
		our = append(our, ours())
	}
	fmt.Printf("%s: %.2f s, pgBackRest %.2f s (at least as fast: %s)\n",
		what, slices.Min(our).Seconds(), slices.Min(their).Seconds(), standing(slices.Min(our) <= slices.Min(their)))
}

// BenchmarkBesidePgBackRest backs up, archives and restores one database with both.
func BenchmarkBesidePgBackRest(b *testing.B) {
	scale := benchScale(b)
	c := newContest(b, scale)
	c.raceBackups()
	c.raceArchiving(scale)
	c.raceRestores()
	b.ReportMetric(0, "ns/op")
}

func (c contest) raceBackups() {
	const archived = "select count(*) = 0 from pg_ls_archive_statusdir() where name like '%.ready'"
	size := pgtest.Value[float64](c.server, "select sum(pg_database_size(oid))::float8 from pg_database")
	race(fmt.Sprintf("Backup of %.2f GB", size/1e9), 2, func() time.Duration {
		defer c.server.Await(archived)
		return timed(func() { c.backUp(backup.TakeOptions{}) })
	}, func(processes string) time.Duration {
		defer c.server.Await(archived)
		// It is spared the wait for its WAL, and the check of every page.
		return timed(func() {
			c.peer("backup", "--type=full", "--archive-check=n", "--checksum-page=n", "--expire-auto=n", processes)
		})
	})
}

func (c contest) raceArchiving(scale int) {
	must.Do(c.t, os.WriteFile(c.home+"/hold", nil, 0o644))
	segments := slices.DeleteFunc(c.work(scale), func(path string) bool {
		_, err := os.Stat(filepath.Join(filepath.Dir(path), "archive_status", filepath.Base(path)+".ready"))
		return err != nil
	})
	forget := func(pattern string) {
		for _, segment := range segments {
			paths, _ := filepath.Glob(pattern + filepath.Base(segment) + "*")
			for _, path := range paths {
				must.Do(c.t, os.Remove(path))
			}
		}
	}
	race(fmt.Sprintf("Archiving %.2f GB of WAL", float64(len(segments))*16*mebibyte/1e9), 4, func() time.Duration {
		for _, segment := range segments {
			if path := c.largest(filepath.Base(segment)); path != "" {
				must.Do(c.t, os.Remove(path))
			}
		}
		return timed(func() { c.push(segments) })
	}, func(processes string) time.Duration {
		forget(c.home + "/repository/archive/bench/*/*/")
		forget(c.home + "/spool/archive/bench/out/")
		// As PostgreSQL calls it. The first call starts the pushing of all that wait.
		return timed(func() {
			for _, path := range segments {
				c.peer("archive-push", processes, path)
			}
		})
	})
}

func (c contest) raceRestores() {
	const firstQuery = "select sum(bbalance)::text from pgbench_branches"
	balance := pgtest.Value[string](c.server, firstQuery)
	c.server.Kill()
	untilFirstQuery := func(restore func(*pgtest.Server)) time.Duration {
		clone := pgtest.At(c.t, newDir(c.t))
		took := timed(func() {
			restore(clone)
			clone.Await("select not pg_is_in_recovery()")
			if got := pgtest.Value[string](clone, firstQuery); got != balance {
				c.t.Fatalf("the copy's balance is %s instead of %s", got, balance)
			}
		})
		clone.Kill()
		must.Do(c.t, os.RemoveAll(clone.DataDir))
		return took
	}
	race("Restore until the first query", 2, func() time.Duration {
		return untilFirstQuery(func(clone *pgtest.Server) {
			_, err := Into(c.t.Context(), c.source(), clone.DataDir, options(backup.Target{}))
			must.Do(c.t, err)
			clone.Start()
		})
	}, func(processes string) time.Duration {
		return untilFirstQuery(func(clone *pgtest.Server) {
			must.Do(c.t, os.RemoveAll(c.home+"/spool/archive"))
			c.peer("restore", "--pg1-path="+clone.DataDir, "--archive-mode=off", processes)
			// The original's settings, but as durable as the other copy.
			clone.Start("-c fsync=on")
		})
	})
}

const pgBackRestConfig = `[global]
repo1-path=%[1]s/repository
spool-path=%[1]s/spool
lock-path=%[1]s/lock
log-path=%[1]s
log-level-file=off
repo1-bundle=y
archive-async=y
archive-header-check=n
archive-get-queue-max=1GiB
start-fast=y
compress-type=zst
compress-level=1
repo1-cipher-type=aes-256-cbc
repo1-cipher-pass=benchmark
repo1-retention-full=2

[bench]
pg1-path=%[2]s
pg1-socket-path=%[3]s
pg1-user=postgres
`
