package restore

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/pgtest"
)

// scaleVariable replaces pgbench's scale of 105, which makes 1.6 GB of data. The
// WAL is 10 MiB for each unit.
const scaleVariable = "FAILOVERD_BENCH_SCALE"

const mebibyte = 1 << 20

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
		a := 1 + floor(random() * 100000 * %d); t := 1 + floor(random() * 10 * %[2]d); b := 1 + floor(random() * %[2]d); d := random() * 10000 - 5000;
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

func (s *site) push(paths []string) {
	var group errgroup.Group
	group.SetLimit(2 * runtime.NumCPU())
	archive := s.archive()
	for _, path := range paths {
		group.Go(func() error { return archive.PushWAL(s.t.Context(), path) })
	}
	must(s.t, group.Wait())
}

// BenchmarkBesidePgBackRest backs up, archives and restores one database with both.
func BenchmarkBesidePgBackRest(b *testing.B) {
	program, err := exec.LookPath("pgbackrest")
	if err != nil {
		pgtest.Missing(b, fmt.Errorf("%w; install it with `sudo apt-get install pgbackrest`", err))
	}
	scale, err := strconv.Atoi(cmp.Or(os.Getenv(scaleVariable), "105"))
	must(b, err)
	home := pgtest.TempDir(b)
	config := "--config=" + home + "/pgbackrest.conf"
	peer := func(args ...string) { pgtest.Run(b, program, append([]string{config, "--stanza=bench"}, args...)...) }
	// While the file "hold" exists, segments pile up for the timed archiving.
	s := pgbenchSite(b, scale, "archive_mode = on",
		fmt.Sprintf("archive_command = 'test ! -e %s/hold && %s %s --stanza=bench archive-push %%p'", home, program, config))
	must(b, os.WriteFile(home+"/pgbackrest.conf", fmt.Appendf(nil, pgBackRestConfig, home, runtime.NumCPU(), s.server.DataDir, s.server.SocketDir), 0o644))
	peer("stanza-create")
	peer("check")

	report := func(what string, ours, theirs time.Duration) {
		fmt.Printf("%s: %.2f s, pgBackRest %.2f s (at least as fast: %s)\n", what, ours.Seconds(), theirs.Seconds(), standing(ours <= theirs))
	}
	theirs := timed(func() { peer("backup", "--type=full") })
	var taken backup.Backup
	ours := timed(func() { taken = s.backUp(backup.TakeOptions{}) })
	report(fmt.Sprintf("Backup of %.2f GB", float64(taken.Bytes)/1e9), ours, theirs)

	must(b, os.WriteFile(home+"/hold", nil, 0o644))
	segments := slices.DeleteFunc(s.work(scale), func(path string) bool {
		_, err := os.Stat(filepath.Join(filepath.Dir(path), "archive_status", filepath.Base(path)+".ready"))
		return err != nil
	})
	balance := pgtest.Value[string](s.server, "select sum(bbalance)::text from pgbench_branches")
	ours = timed(func() { s.push(segments) })
	theirs = timed(func() {
		for _, path := range segments {
			peer("archive-push", path)
		}
	})
	report(fmt.Sprintf("Archiving %.2f GB of WAL", float64(len(segments))*16*mebibyte/1e9), ours, theirs)
	s.server.Kill()

	var peerCopy *pgtest.Server
	theirs = timed(func() {
		peerCopy = pgtest.At(b, newDir(b))
		peer("restore", "--pg1-path="+peerCopy.DataDir, "--archive-mode=off")
		// The original's settings, but as durable as the other copy.
		peerCopy.Start("-c fsync=on")
		peerCopy.Await("select not pg_is_in_recovery()")
	})
	peerCopy.Await("select sum(bbalance)::text = $1 from pgbench_branches", balance)
	peerCopy.Kill()
	for _, tune := range strings.Split(os.Getenv("TUNES"), ";") { //TUNE
		os.Setenv("TUNE", tune)                                                                     //TUNE
		syscall.Sync()                                                                              //TUNE
		d := newDir(b)                                                                              //TUNE
		r, err := Into(b.Context(), s.source(), d, options(backup.Target{}))                        //TUNE
		fmt.Println(tune, r.Fetch, r.Replay, r.Start, err)                                          //TUNE
		l, _ := exec.Command("grep", "-E", "redo done|checkpoint complete", d+"/"+logFile).Output() //TUNE
		fmt.Printf("%.520s\n", l)                                                                   //TUNE
		os.RemoveAll(d)                                                                             //TUNE
	} //TUNE
	os.Setenv("TUNE", "") //TUNE
	syscall.Sync()
	clone := restoreAndStart(b, s.source(), newDir(b), options(backup.Target{}))
	clone.require("select sum(bbalance) from pgbench_branches", balance)
	report(fmt.Sprintf("Restore until the first query (fetch %.2f s, replay %.2f s, start %.2f s)",
		clone.Fetch.Seconds(), clone.Replay.Seconds(), clone.Start.Seconds()), clone.Fetch+clone.Replay+clone.Start, theirs)
	b.ReportMetric(0, "ns/op")
}

const pgBackRestConfig = `[global]
repo1-path=%[1]s/repository
spool-path=%[1]s/spool
lock-path=%[1]s/lock
log-path=%[1]s
log-level-file=off
process-max=%[2]d
repo1-bundle=y
archive-async=y
archive-get-queue-max=1GiB
start-fast=y
compress-type=zst
compress-level=1
repo1-cipher-type=aes-256-cbc
repo1-cipher-pass=benchmark
repo1-retention-full=2

[bench]
pg1-path=%[3]s
pg1-socket-path=%[4]s
pg1-user=postgres
`

// BenchmarkGrowth runs a backup, archiving and a restore in a process of their
// own, at a small size and at ten times that.
func BenchmarkGrowth(b *testing.B) {
	const small, memoryLimit = 5, 256
	var took [2]time.Duration
	var peak int64
	for i, scale := range []int{small, 10 * small} {
		s := pgbenchSite(b, scale)
		step := func(name string) {
			cmd := s.child(s.server.DataDir, "-test.run=^TestChildMeasured$/"+name)
			took[i] += timed(func() {
				output, err := cmd.CombinedOutput()
				match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(output)
				if err != nil || match == nil {
					b.Fatalf("%s: %v\n%s", name, err, output)
				}
				kibibytes, _ := strconv.ParseInt(string(match[1]), 10, 64)
				peak = max(peak, kibibytes>>10)
			})
		}
		step("backup")
		must(b, os.WriteFile(filepath.Join(s.server.DataDir, "segments"), []byte(strings.Join(s.work(scale), "\n")), 0o600))
		step("archive")
		s.server.Kill()
		step("restore")
	}
	ratio := took[1].Seconds() / took[0].Seconds()
	fmt.Printf("Backup, archiving and restore: %.2f s at scale %d, %.2f s at ten times that, %.1f times as long (at most 12: %s)\n",
		took[0].Seconds(), small, took[1].Seconds(), ratio, standing(ratio <= 12))
	fmt.Printf("Peak memory, without PostgreSQL's: %d MiB (under %d: %s)\n", peak, memoryLimit, standing(peak < memoryLimit))
	b.ReportMetric(0, "ns/op")
}

func TestChildMeasured(t *testing.T) {
	s, dataDir := asChild(t)
	t.Run("backup", func(*testing.T) { s.backUp(backup.TakeOptions{}) })
	t.Run("archive", func(t *testing.T) {
		segments, err := os.ReadFile(filepath.Join(dataDir, "segments"))
		must(t, err)
		s.push(strings.Split(string(segments), "\n"))
	})
	t.Run("restore", func(t *testing.T) {
		_, err := Into(t.Context(), s.source(), newDir(t), options(backup.Target{}))
		must(t, err)
	})
	status, err := os.ReadFile("/proc/self/status")
	must(t, err)
	fmt.Printf("%s", status)
}
