// Package sim runs a cluster through a schedule of faults, on a clock and a
// network that one seed decides.
//
// The decisions are the product's own: the state machine, the policy, the detector,
// the lease, the executor, the steps that move a database, and each agent's node.
// Raft, the guard and PostgreSQL are models.
package sim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	service  model.ServiceName = "orders"
	maxSteps int               = 2_000_000
)

// Schedule names one run.
type Schedule struct {
	Seed uint64
	// Bug, if set, is planted.
	Bug Bug
	// Only, if set, are the kinds of fault.
	Only []Fault
	// Tell asks for the story, and changes nothing in it.
	Tell bool
}

// Result is how a schedule went.
type Result struct {
	// Violation is the first promise that was broken, if any.
	Violation *Violation
	Story     string
	// Counts says how often each thing happened.
	Counts map[string]int
}

// world is everything in one schedule. Only the goroutine that called [Run] touches it.
type world struct {
	Schedule
	random *rand.Rand
	agenda
	network
	raft    raft
	bridge  bridge
	weather weather
	judge   judge
	story   strings.Builder
	counts  map[string]int
}

// Run plays a schedule. It must be called in a bubble of package testing/synctest.
func Run(schedule Schedule) Result {
	w := &world{Schedule: schedule, random: rand.New(rand.NewPCG(schedule.Seed, 0)), counts: map[string]int{}}
	w.bridge.began = time.Now()
	w.makeHosts()
	w.form()
	w.planFaults()
	for steps := 0; w.judge.violation == nil && !w.judge.converged; steps++ {
		w.collect()
		w.step()
		if w.checkWriters(); steps == maxSteps {
			w.violate(Simulation, "it has taken %d steps", steps)
		}
	}
	for _, h := range w.hosts {
		h.endProcess()
	}
	w.bridge.calls.Wait()
	return Result{w.judge.violation, w.story.String(), w.counts}
}

func (w *world) tell(who model.MemberName, format string, args ...any) {
	if w.Tell {
		fmt.Fprintf(&w.story, "%8.3f  %-5s %s\n", w.now.Seconds(), who, fmt.Sprintf(format, args...))
	}
}

// wall is the time of day, on which all hosts agree.
func (w *world) wall() time.Time { return w.bridge.began.Add(w.now) }

func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }

func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.random.Int64N(int64(most-least)+1))
}

func pick[T any](w *world, among ...T) T { return among[w.random.IntN(len(among))] }
