package sim

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

var (
	first = flag.Uint64("first", 1, "the first seed")
	count = flag.Uint64("schedules", 30, "how many seeds to run")
	seed  = flag.Uint64("seed", 0, "the seed whose story TestStory prints")
	bug   = flag.String("bug", "", "the bug to plant in TestStory")
	blind = flag.Bool("blind", false, "look for the planted bugs among all kinds of fault")
)

const (
	maxFailures = 50
)

func play(t *testing.T, schedule Schedule) (result Result) {
	t.Helper()
	synctest.Test(t, func(*testing.T) { result = Run(schedule) })
	return result
}

func TestEverySchedule(t *testing.T) {
	var mu sync.Mutex
	counts, failures, workers := map[string]int{}, 0, uint64(runtime.GOMAXPROCS(0))
	t.Run("worker", func(t *testing.T) {
		for worker := range workers {
			t.Run(fmt.Sprint(worker), func(t *testing.T) {
				t.Parallel()
				for seed, goOn := *first+worker, true; seed < *first+*count && goOn; seed += workers {
					result := play(t, Schedule{Seed: seed})
					mu.Lock()
					counts["schedules"]++
					for what, n := range result.Counts {
						counts[what] += n
					}
					if result.Violation != nil {
						failures++
						t.Errorf("%v; for the story: make sim SEED=%d", result.Violation, seed)
					}
					goOn = failures < maxFailures
					mu.Unlock()
				}
			})
		}
	})
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%8d %s", counts[what], what)
	}
	if counts["promotions"] == 0 || counts["rollbacks"] == 0 {
		t.Error("the schedules never promoted, or never rolled back")
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := *first; seed < *first+min(*count/10, 1000); seed++ {
		told := Schedule{Seed: seed, Tell: true}
		once, again, untold := play(t, told), play(t, told), play(t, Schedule{Seed: seed})
		if once.Story != again.Story || once.Story == "" || !maps.Equal(once.Counts, untold.Counts) {
			t.Errorf("seed %d went two ways", seed)
		}
	}
}

func TestStory(t *testing.T) {
	if *seed == 0 {
		t.Skip("no -seed was given")
	}
	if *bug != "" && !inPlantedBuild(t) {
		return
	}
	t.Setenv(plantedVariable, *bug)
	result := play(t, Schedule{Seed: *seed, Bug: Bug(*bug), Tell: true})
	if fmt.Print(result.Story); result.Violation != nil {
		t.Fail()
	}
}
