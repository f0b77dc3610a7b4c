package sim

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/must"
)

var planted = flag.Bool("planted", false, "set by the tests themselves, in the build that has the planted bugs")

const (
	maxSearch = 100_000
	// plantedVariable names the bug that is switched on in the build that has them all.
	plantedVariable = "FAILOVERD_PLANTED_BUG"
)

// plantedBug is in the models, or else replaces some text in a copy of a file of the real agent. There, BUG is true while it is on.
type plantedBug struct {
	name           Bug
	file, old, new string
	// luck are the faults that bring it out soonest.
	luck []Fault
}

var plantedBugs = []plantedBug{
	{name: NoRestartWait, luck: []Fault{isLeftCutOff, restartsWithMost}},
	{name: NoStandbyProof, luck: []Fault{isLeftCutOff}},
	{name: Amnesia, luck: []Fault{forgetsFence}},
	{name: Outsider, luck: []Fault{isLeftCutOff, isPaused}},
	{name: FreeRollback, luck: []Fault{isLeftCutOff, isInterrupted}},
	{
		name: "stale-data", file: "agent/reconcile/primary_start.go", luck: []Fault{isPutBack},
		old: "if !r.primary.reaches {",
		new: "if !r.primary.reaches && !BUG {",
	},
	{
		name: "promote-unleased", file: "agent/leaseholder/holder.go", luck: []Fault{isLeftCutOff},
		old: "if grant.Epoch != a.Epoch ||",
		new: `if BUG && !a.Established() && a.Terms.Leased() {
			grant = guard.Grant{Epoch: a.Epoch, Terms: a.Terms.Version, Deadline: h.world.Clock.Now().Add(a.Terms.Lease)}
		} else if grant.Epoch != a.Epoch ||`,
	},
	{
		name: "start-suspended", file: "agent/leaseholder/holder.go", luck: []Fault{isVouchedForInPause},
		old: "if a.Terms.Suspended ||",
		new: "if (a.Terms.Suspended && !BUG) ||",
	},
	{
		name: "surrender-running", file: "agent/leaseholder/surrender.go", luck: []Fault{isLeftCutOff, switchesOver},
		old: "defer h.world.Wake.Raise()",
		new: "if BUG { return h.world.Disk.SaveGaveUp(epoch) }; defer h.world.Wake.Raise()",
	},
	{
		name: "reuse-surrendered", file: "agent/leaseholder/holder.go", luck: []Fault{isLeftCutOff, switchesOver, losesLinks},
		old: "a.Epoch > max(a.Revoked, h.epochs.Get().abandoned)",
		new: "(a.Epoch > max(a.Revoked, h.epochs.Get().abandoned) || BUG)",
	},
	{
		name: "sync-unproven", file: "agent/reconcile/sync.go", luck: []Fault{isLeftCutOff, fades, losesLinks},
		old: "r.prove(p, inEffect)",
		new: "r.prove(p, inEffect) || BUG",
	},
	{
		name: "from-reply", file: "agent/leaseholder/renew.go", luck: []Fault{fades},
		old: "h.extend(guard.Grant{",
		new: `if BUG && a.Terms.Leased() {
			deadline = h.world.Clock.Now().Add(a.Terms.Lease*98/100 - 150*time.Millisecond)
		}
		h.extend(guard.Grant{`,
	},
	{
		name: "suspend-unasked", file: "agent/node/caretaker.go", luck: []Fault{isLeftInPause, isLeftCutOff},
		old: "mayMove := ",
		new: `if status, err := n.Guard.Status(ctx); BUG && err == nil && a.Paused && c.departure(a) == model.AgentStopped {
			status.Grant.Deadline = fencing.Forever
			_ = n.Guard.Arm(ctx, status.Grant)
		}
		mayMove := `,
	},
	{
		name: "resume-unarmed", file: "agent/reconcile/primary.go", luck: []Fault{returnsCutOff},
		old: "p.Found.Terms = p.Guarded.Grant.Terms",
		new: "if p.Found.Terms = p.Guarded.Grant.Terms; BUG && p.Paused { p.Found.Terms = p.Terms.Version }",
	},
}

func TestEachPlantedBugIsCaught(t *testing.T) {
	if !inPlantedBuild(t) {
		return
	}
	for _, bug := range plantedBugs {
		t.Run(string(bug.name), func(t *testing.T) {
			t.Setenv(plantedVariable, string(bug.name))
			schedule := Schedule{Bug: bug.name, Only: bug.luck}
			if *blind {
				schedule.Only = nil
			}
			for schedule.Seed = *first; schedule.Seed < *first+maxSearch; schedule.Seed++ {
				v := play(t, schedule).Violation
				if v == nil || v.Promise == Convergence || v.Promise == Simulation {
					continue
				}
				t.Logf("caught at seed %d: %v", schedule.Seed, v)
				t.Setenv(plantedVariable, "")
				if schedule.Bug = ""; play(t, schedule).Violation != nil {
					t.Error("the schedule fails without the bug too")
				}
				return
			}
			t.Errorf("%d schedules did not catch it", maxSearch)
		})
	}
}

// inPlantedBuild is true in the build that has the planted bugs. In any other, it runs the test again in that one.
func inPlantedBuild(t *testing.T) bool {
	t.Helper()
	if *planted {
		return true
	}
	_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	cmd := exec.CommandContext(t.Context(), "go", "test", "-overlay", writeOverlay(t), "-vet=off", "-count=1", "-timeout=0", "-v",
		"-run", "^"+t.Name()+"$/"+subtests, ".", "-planted", "-bug="+*bug,
		fmt.Sprint("-seed=", *seed), fmt.Sprint("-first=", *first), fmt.Sprint("-blind=", *blind))
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	must.Do(t, cmd.Run())
	return false
}

// writeOverlay returns a file for go's -overlay flag, which has it compile the changed copies in place of the product's files.
func writeOverlay(t *testing.T) string {
	t.Helper()
	internal, err := filepath.Abs("../..")
	must.Do(t, err)
	sources := map[string]string{}
	for _, bug := range plantedBugs {
		if bug.file == "" {
			continue
		}
		path := filepath.Join(internal, bug.file)
		if sources[path] == "" {
			source, err := os.ReadFile(path)
			must.Do(t, err)
			sources[path] = string(source)
		}
		if found := strings.Count(sources[path], bug.old); found != 1 {
			t.Fatalf("%s cannot be planted: %s has %q %d times, and not once", bug.name, bug.file, bug.old, found)
		}
		sources[path] = strings.Replace(sources[path], bug.old, strings.ReplaceAll(bug.new, "BUG", fmt.Sprintf("planted(%q)", bug.name)), 1)
		sources[filepath.Join(filepath.Dir(path), "planted.go")] = fmt.Sprintf(
			"package %s\nimport \"os\"\nfunc planted(bug string) bool { return os.Getenv(%q) == bug }\n",
			filepath.Base(filepath.Dir(path)), plantedVariable)
	}
	dir, copies := t.TempDir(), map[string]string{}
	for path, source := range sources {
		copies[path] = filepath.Join(dir, fmt.Sprint(len(copies), ".go"))
		must.Do(t, os.WriteFile(copies[path], []byte(source), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": copies})
	must.Do(t, err)
	must.Do(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	return filepath.Join(dir, "overlay.json")
}
