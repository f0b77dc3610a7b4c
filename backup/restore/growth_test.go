package restore

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// BenchmarkGrowth runs a backup, archiving and a restore, each in a process of
// its own, at a small size and at ten times that.
func BenchmarkGrowth(b *testing.B) {
	const memoryLimit, ratioLimit = 256, 12
	small := max(1, benchScale(b)/10)
	var took [2]time.Duration
	var peak int64
	for i, scale := range []int{small, 10 * small} {
		s := pgbenchSite(b, scale)
		step := func(name string) {
			output, err := s.child(s.server.DataDir, "-test.run=^TestChildMeasured$/"+name).CombinedOutput()
			match := regexp.MustCompile(`(?s)took (\d+).*VmHWM:\s*(\d+) kB`).FindStringSubmatch(string(output))
			if err != nil || match == nil {
				b.Fatalf("%s: %v\n%s", name, err, output)
			}
			nanoseconds, _ := strconv.ParseInt(match[1], 10, 64)
			kibibytes, _ := strconv.ParseInt(match[2], 10, 64)
			took[i], peak = took[i]+time.Duration(nanoseconds), max(peak, kibibytes>>10)
		}
		step("backup")
		must.Do(b, os.WriteFile(filepath.Join(s.server.DataDir, "segments"), []byte(strings.Join(s.work(scale), "\n")), 0o600))
		step("archive")
		s.server.Kill()
		step("restore")
	}
	ratio := took[1].Seconds() / took[0].Seconds()
	fmt.Printf("Backup, archiving and restore: %.2f s at scale %d, %.2f s at ten times that, %.1f times as long (at most %d: %s)\n",
		took[0].Seconds(), small, took[1].Seconds(), ratio, ratioLimit, standing(ratio <= ratioLimit))
	fmt.Printf("Peak memory, without PostgreSQL's: %d MiB (under %d: %s)\n", peak, memoryLimit, standing(peak < memoryLimit))
	b.ReportMetric(0, "ns/op")
}

func TestChildMeasured(t *testing.T) {
	s, dataDir := asChild(t)
	measure := func(work func()) {
		took := timed(work)
		status, err := os.ReadFile("/proc/self/status")
		must.Do(t, err)
		fmt.Printf("took %d\n%s", took, status)
	}
	t.Run("backup", func(*testing.T) { measure(func() { s.backUp(backup.TakeOptions{}) }) })
	t.Run("archive", func(t *testing.T) {
		segments, err := os.ReadFile(filepath.Join(dataDir, "segments"))
		must.Do(t, err)
		measure(func() { s.push(strings.Split(string(segments), "\n")) })
	})
	t.Run("restore", func(t *testing.T) {
		measure(func() {
			_, err := Into(t.Context(), s.source(), newDir(t), options(backup.Target{}))
			must.Do(t, err)
		})
	})
}
