//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/proc"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// gauge is something that must not grow with the number of faults, beyond a
// quarter and its slack.
type gauge struct {
	of    lab.Kind
	name  string
	slack float64
}

// growth holds, for each fault, the highest reading among the members of a kind.
type growth struct {
	readings map[gauge][]float64
	// born is the fault after which a process was first seen.
	born   map[proc.ID]int
	oldest map[lab.Kind]int
}

func (g *growth) sample(c cluster, fault int) {
	if g.readings == nil {
		*g = growth{map[gauge][]float64{}, map[proc.ID]int{}, map[lab.Kind]int{}}
	}
	highest := map[gauge]float64{}
	for _, m := range slices.Concat(c.Of(lab.Server), c.Of(lab.Agent)) {
		note := func(name string, slack, reading float64) {
			highest[gauge{m.Kind, name, slack}] = max(highest[gauge{m.Kind, name, slack}], reading)
		}
		processes, err := c.Processes(m.Part(m.Kind))
		must.Do(c.t, err, lab.Unless(len(processes) > 0, string(m.Name)+" has ended"))
		daemon := processes[0].ID
		if _, seen := g.born[daemon]; !seen {
			g.born[daemon] = fault
		}
		g.oldest[m.Kind] = max(g.oldest[m.Kind], fault-g.born[daemon])
		resident, residentErr := daemon.Resident()
		files, filesErr := os.ReadDir(fmt.Sprintf("/proc/%d/fd", daemon.PID))
		must.Do(c.t, residentErr, filesErr)
		note("resident MiB", 0, float64(resident)/(1<<20))
		note("goroutines", 10, float64(c.goroutines(daemon)))
		note("open files", 10, float64(len(files)))
		// Raft's log takes a thousand entries to reach its full size. A damaged store is kept, but only one.
		note("MiB in state/", 2, size(filepath.Join(c.NodeDir(m.Name), "state"), "postgres.log", "raft.damaged"))
		if m.Kind == lab.Agent {
			note("MiB of WAL", 8, size(filepath.Join(c.DataDir(m), "pg_wal")))
		}
	}
	for gauge, reading := range highest {
		g.readings[gauge] = append(g.readings[gauge], reading)
	}
}

func (c cluster) goroutines(daemon proc.ID) (count int) {
	file := filepath.Join(c.ScratchDir(), fmt.Sprint("goroutines-", daemon.PID))
	must.Do(c.t, os.RemoveAll(file), daemon.Signal(syscall.SIGUSR1))
	c.await("a list of goroutines", func(context.Context) error {
		list, err := os.ReadFile(file)
		if err == nil {
			_, err = fmt.Sscanf(string(list), "goroutine profile: total %d", &count)
		}
		return err
	})
	return count
}

// size adds up, in MiB, the files that stay long enough to be measured.
func size(dir string, except ...string) (total float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains(except, entry.Name()) {
			return fs.SkipDir
		}
		if err == nil && !slices.Contains(except, entry.Name()) {
			if info, err := entry.Info(); err == nil {
				total += float64(info.Size()) / (1 << 20)
			}
		}
		return nil
	})
	return total
}

func (g *growth) requireFlat(x *chaos) {
	median := func(readings []float64) float64 { return slices.Sorted(slices.Values(readings))[len(readings)/2] }
	for _, gauge := range slices.SortedFunc(maps.Keys(g.readings), func(a, b gauge) int { return cmp.Or(cmp.Compare(a.of, b.of), cmp.Compare(a.name, b.name)) }) {
		readings := g.readings[gauge]
		quarter := (len(readings) + 3) / 4
		early, late := median(readings[:quarter]), median(readings[len(readings)-quarter:])
		x.say("%-6s %-13s median %5.1f in the first quarter and %5.1f in the last; at most %5.1f", gauge.of, gauge.name, early, late, slices.Max(readings))
		if late > 1.25*early+gauge.slack {
			x.t.Errorf("the %ss' %s grew from %.1f to %.1f", gauge.of, gauge.name, early, late)
		}
	}
	x.say("one server lived through %d faults, and one agent through %d; %.0f MiB of saved data were removed, with %d kept data directories",
		g.oldest[lab.Server], g.oldest[lab.Agent], x.removed, x.keptDirs)
}

// tidy does the two chores that failoverd leaves to people: it rotates PostgreSQL's
// log, and removes what a former primary saved, which the audit has read by now.
func (x *chaos) tidy() {
	for _, node := range x.Of(lab.Agent) {
		kept, keptErr := filepath.Glob(x.DataDir(node) + ".kept-*")
		losses, lossesErr := filepath.Glob(filepath.Join(x.NodeDir(node.Name), "lost", "*"))
		must.Do(x.t, keptErr, lossesErr, os.Truncate(filepath.Join(x.NodeDir(node.Name), "state", "postgres.log"), 0))
		x.keptDirs += len(kept)
		for _, dir := range slices.Concat(kept, losses) {
			x.removed += size(dir)
			must.Do(x.t, os.RemoveAll(dir))
		}
	}
}
