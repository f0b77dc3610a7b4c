//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// usage is the kernel's running count of the processors' and one disk's time.
type usage struct {
	at               time.Time
	ticks, idle      float64
	queued, diskBusy time.Duration
	written          float64
}

func readCounters(t testing.TB, file string) (counters []float64) {
	content, err := os.ReadFile(file)
	must.Do(t, err)
	line, _, _ := strings.Cut(string(content), "\n")
	for field := range strings.FieldsSeq(line) {
		if counter, err := strconv.ParseFloat(field, 64); err == nil {
			counters = append(counters, counter)
		}
	}
	return counters
}

func (c cluster) usage() usage {
	const idle, waiting, states, sectorsWritten, busyMillis, queuedMillis = 3, 4, 8, 6, 9, 10
	var dir unix.Stat_t
	must.Do(c.t, unix.Stat(c.Dir, &dir))
	if unix.Major(dir.Dev) == 0 {
		c.t.Fatalf("%s is on no disk; set TMPDIR to a directory that is", c.Dir)
	}
	disk := readCounters(c.t, fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(dir.Dev), unix.Minor(dir.Dev)))
	processors := readCounters(c.t, "/proc/stat")
	u := usage{at: time.Now(), idle: processors[idle] + processors[waiting], diskBusy: time.Duration(disk[busyMillis]) * time.Millisecond, written: disk[sectorsWritten] * 512}
	u.queued = time.Duration(disk[queuedMillis]) * time.Millisecond
	for _, ticks := range processors[:states] {
		u.ticks += ticks
	}
	return u
}

func (u usage) since(before usage) string {
	elapsed := u.at.Sub(before.at).Seconds()
	return fmt.Sprintf("processors %.0f%% busy, disk %.0f%% busy with %.1f requests queued, %.0f MB/s", 100-100*(u.idle-before.idle)/(u.ticks-before.ticks),
		100*(u.diskBusy-before.diskBusy).Seconds()/elapsed, (u.queued-before.queued).Seconds()/elapsed, (u.written-before.written)/1e6/elapsed)
}

func startForLoad(t *testing.T, clients int) cluster {
	c := startForAlarms(t, lab.Options{Edit: withConnections(clients + 50)})
	_, err := c.pgbench(t.Context(), lab.DB1, "--initialize", "--scale=20")
	must.Do(t, err, c.Settle(t.Context()))
	return c
}

// hogDisk overwrites a file past the page cache until the context ends. Like each
// of PostgreSQL's backends, dd has a session and so a share of the processors.
func hogDisk(ctx context.Context, path string) error {
	for {
		dd := exec.CommandContext(ctx, "dd", "if=/dev/zero", "of="+path, "bs=16k", "count=4096", "oflag=direct,dsync", "conv=notrunc")
		dd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if output, err := dd.CombinedOutput(); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
}

// underLoad runs pgbench flat out on the machine that also has every server and
// the standby. Two cores of pgbench cannot keep a fast disk busy, so one checkpoint
// follows another, and direct writes take up the rest.
func (c cluster) underLoad(clients int, limit time.Duration) (what string, v vigil) {
	before := c.usage()
	var ended error
	v = c.keepVigil(lab.DB1, limit, func(ctx context.Context) {
		var disk sync.WaitGroup
		defer disk.Wait()
		for i := range 16 {
			disk.Go(func() {
				if err := hogDisk(ctx, filepath.Join(c.ScratchDir(), fmt.Sprint("hog", i))); err != nil {
					c.t.Error(err)
				}
			})
		}
		disk.Go(func() {
			for ctx.Err() == nil {
				_, _ = c.SQL(ctx, lab.DB1, "checkpoint") // One that outlasts the query's timeout goes on.
			}
		})
		_, err := c.pgbench(ctx, lab.DB1, "--no-vacuum", "--builtin=simple-update", "--jobs=2", "--client="+strconv.Itoa(clients), "--time=86400")
		if ctx.Err() == nil {
			ended = fmt.Errorf("pgbench ended early: %w", err)
		}
	})
	if v.alarm == "" {
		must.Do(c.t, ended)
	}
	return fmt.Sprintf("pgbench with %d clients (%s)", clients, c.usage().since(before)), v
}

func TestNoAlarmAtFullLoad(t *testing.T) {
	const clients = 16
	c := startForLoad(t, clients)
	c.requireCalm(c.underLoad(clients, *alarmFor))
}

func TestAlarmLevelOfLoad(t *testing.T) {
	const most = 2048
	c := startForLoad(t, most)
	w := c.write(c.PinnedWriter(lab.DB1), c.PinnedWriter(lab.DB2))
	for clients := 32; clients <= most; clients *= 4 {
		what, v := c.underLoad(clients, *alarmStep)
		fmt.Printf("%s: %s\n", what, v)
		if v.alarm != "" {
			break
		}
	}
	must.Do(t, c.Settle(t.Context()))
	equal(t, "the time in which two nodes took writes", w.book.Entries().Overlap(), 0)
}
