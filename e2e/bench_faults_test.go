//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const farApart = 80 * time.Millisecond

// itself is failoverd, as a manager.
type itself struct{}

func (itself) boot(ctx context.Context, c cluster) error { return c.Boot(ctx) }
func (itself) writer(c cluster) *ledger.Writer           { return c.Writer() }

func (itself) ready(ctx context.Context, c cluster, _, _ lab.Member) error { return c.Settle(ctx) }

func (itself) switchOver(ctx context.Context, c cluster, _, to lab.Member) error {
	_, err := c.client.Switchover(ctx, lab.Service, api.SwitchoverRequest{To: string(to.Name)})
	return err
}

// explain logs one run, and for failoverd when each step of it ended.
func (e entrant) explain(fault time.Time, outage time.Duration) {
	line := fmt.Sprintf("%.2f s", outage.Seconds())
	if e.manager == (itself{}) {
		for _, run := range e.runs() {
			line += fmt.Sprintf("; began %.2f", run.Started.Sub(fault).Seconds())
			for _, step := range run.Steps {
				if !step.Ended.IsZero() {
					line += fmt.Sprintf(", %s %.2f", step.ID, step.Ended.Sub(fault).Seconds())
				}
			}
		}
	}
	fmt.Println("    " + line)
}

// results are timings by the name of their contender.
type results map[string]timings

// compare prints how many times faster one contender is than the best of some others, by their medians.
func (r results) compare(what, own string, target float64, others ...string) {
	var medians []time.Duration
	for _, other := range others {
		if len(r[own]) == 0 || len(r[other]) == 0 {
			return
		}
		medians = append(medians, r[other].median())
	}
	best := slices.Min(medians)
	ratio := best.Seconds() / r[own].median().Seconds()
	fmt.Printf("%s: %s is %.1f times as fast as %s (at least %.1f: %s)\n",
		what, own, ratio, others[slices.Index(medians, best)], target, standing(ratio >= target))
}

// BenchmarkRegionLoss times how long it is from the loss of the home region to the first commit elsewhere.
func BenchmarkRegionLoss(b *testing.B) {
	for _, distance := range []struct {
		name                 string
		roundTrip, allowance time.Duration
		leases               []time.Duration
	}{
		{"near", 0, 500 * time.Millisecond, []time.Duration{benchLease, 2 * time.Second}},
		{"far", farApart, time.Second, []time.Duration{benchLease}},
	} {
		b.Run(distance.name, func(b *testing.B) {
			what, outages := fmt.Sprintf("Region loss, round trips of %s", distance.roundTrip), results{}
			for _, lease := range distance.leases {
				for _, leader := range leaderPlaces {
					own := contender{fmt.Sprintf("failoverd, lease %s, %s", lease, leader.name), itself{}, lab.Options{Lease: lease, Leader: leader.place}}
					if s := own.loseRegions(b, distance.roundTrip); len(s) > 0 {
						target := lease + distance.allowance
						fmt.Printf("%s, %s, %s (at most %s: %s)\n", what, own.name, sumUp(s), target, standing(slices.Max(s) <= target))
						if lease == benchLease {
							outages["failoverd"] = append(outages["failoverd"], s...)
						}
					}
				}
			}
			for _, peer := range peers {
				if outages[peer.name] = peer.loseRegions(b, distance.roundTrip); len(outages[peer.name]) > 0 {
					fmt.Printf("%s, %s, %s\n", what, peer.name, sumUp(outages[peer.name]))
				}
			}
			outages.compare(what, "failoverd", 3.5, tunedPatroni.name)
			outages.compare(what, "failoverd", 1.5, tunedAutoFailover.name)
		})
	}
}

func (c contender) loseRegions(b *testing.B, roundTrip time.Duration) (outages timings) {
	c.options.RoundTrip = roundTrip
	c.measure(b, func(f fleet) {
		faults := f.strike(func(e entrant, _, _ lab.Member) (time.Time, error) { return e.KillRegion(lab.Home) })
		for i, e := range f {
			verdict, err := e.Judge(e.t.Context(), e.book.Entries(), faults[i])
			must.Do(e.t, err)
			equal(e.t, "the time in which both took writes", verdict.Overlap, 0)
			outages = append(outages, verdict.Outage)
			e.explain(faults[i], verdict.Outage)
		}
	})
	return outages
}

// BenchmarkCrashAndSwitchover times the gap in a writer's commits when the primary's
// postmaster is killed, and then when the primary is moved on purpose.
func BenchmarkCrashAndSwitchover(b *testing.B) {
	own := contender{"failoverd", itself{}, lab.Options{Lease: benchLease}}
	crashes, switchovers := results{}, results{}
	var names []string
	for _, c := range slices.Concat([]contender{own, eagerPatroni}, peers) {
		c.measure(b, func(f fleet) {
			crashes[c.name] = append(crashes[c.name], f.gaps(entrant.crash)...)
			switchovers[c.name] = append(switchovers[c.name], f.gaps(entrant.move)...)
		})
		if len(switchovers[c.name]) > 0 {
			fmt.Printf("Crash, %s, %s\n", c.name, sumUp(crashes[c.name]))
			fmt.Printf("Switchover, %s, %s\n", c.name, sumUp(switchovers[c.name]))
		}
		names = append(names, c.name)
	}
	crashes.compare("Crash", own.name, 2, names[1:]...)
	switchovers.compare("Switchover", own.name, 2, names[1:]...)
}

func (f fleet) gaps(blow func(e entrant, primary, standby lab.Member) (time.Time, error)) (gaps timings) {
	for i, moment := range f.strike(blow) {
		gaps = append(gaps, f[i].gap(moment))
		f[i].explain(moment, gaps[i])
	}
	return gaps
}

func (e entrant) crash(primary, _ lab.Member) (time.Time, error) {
	processes, err := e.Processes(primary.Part(lab.Postgres))
	if err != nil || len(processes) == 0 {
		return time.Time{}, fmt.Errorf("found no postmaster on %s: %w", primary.Name, err)
	}
	return time.Now(), processes[0].Signal(syscall.SIGKILL)
}

func (e entrant) move(from, to lab.Member) (time.Time, error) {
	began := time.Now()
	if err := e.switchOver(e.t.Context(), e.cluster, from, to); err != nil {
		return began, err
	}
	return began, lab.Await(e.t.Context(), benchPatience, "a commit on "+string(to.Name), func(context.Context) error {
		return lab.Unless(len(e.commits().On(to.Name).Since(began)) > 0, e.lastFailure())
	})
}
