//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/lab/network"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

var benchLabs = flag.Int("labs", 5, "how many labs a benchmark runs side by side")

// benchPatience is enough for the slowest contender.
const benchPatience = 3 * time.Minute

// manager is what keeps a lab's two databases available: failoverd or a peer.
type manager interface {
	// boot returns once db1 is the primary, and both nodes have the ledger's table.
	boot(ctx context.Context, c cluster) error
	// writer finds the primary as the manager's clients would.
	writer(c cluster) *ledger.Writer
	// ready fails unless the manager could move the primary to the standby.
	ready(ctx context.Context, c cluster, primary, standby lab.Member) error
	switchOver(ctx context.Context, c cluster, from, to lab.Member) error
}

// contender is a manager with its settings.
type contender struct {
	name string
	manager
	options lab.Options
}

// entrant is one lab of a contender, with a writer at work.
type entrant struct {
	*traffic
	manager
}

// fleet is labs that wait for their timeouts side by side.
type fleet []entrant

// measure hands a new fleet to take.
func (c contender) measure(b *testing.B, take func(fleet)) {
	if err := network.CheckNamespaces(); err != nil {
		b.Fatal(err)
	}
	b.Run(c.name, func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		take(c.launch(b))
	})
}

func (c contender) launch(b *testing.B) (f fleet) {
	var clusters []cluster
	for range *benchLabs {
		clusters = append(clusters, create(b, c.options))
	}
	var booting errgroup.Group
	for _, each := range clusters {
		booting.Go(func() error { return c.boot(b.Context(), each) })
	}
	must.Do(b, booting.Wait())
	for _, each := range clusters {
		f = append(f, entrant{each.write(c.writer(each)), c.manager})
	}
	return f
}

// strike does something to every lab, one to two seconds apart. So each is hit at
// a random moment of its loops, and seldom recovers at the same time as another.
// It returns when each blow fell, once every writer commits again.
func (f fleet) strike(blow func(e entrant, primary, standby lab.Member) (time.Time, error)) []time.Time {
	for _, e := range f {
		e.wait("a primary and its standby", func(ctx context.Context) error {
			primary, standby := e.roles()
			return e.ready(ctx, e.cluster, primary, standby)
		})
	}
	moments := make([]time.Time, len(f))
	var blows errgroup.Group
	for i, e := range f {
		e.awaitWrites(time.Now())
		time.Sleep(time.Second + rand.N(time.Second))
		primary, standby := e.roles()
		blows.Go(func() (err error) {
			moments[i], err = blow(e, primary, standby)
			return err
		})
	}
	must.Do(f[0].t, blows.Wait())
	for i, e := range f {
		// A backend can outlive its postmaster for a moment.
		e.awaitWrites(moments[i].Add(time.Second))
	}
	return moments
}

func (e entrant) wait(what string, check func(context.Context) error) {
	e.t.Helper()
	must.Do(e.t, lab.Await(e.t.Context(), benchPatience, what, check))
}

func (e entrant) awaitWrites(since time.Time) {
	e.t.Helper()
	e.wait("a commit", func(context.Context) error { return lab.Unless(len(e.commits().Since(since)) > 0, e.lastFailure()) })
}

// roles goes by the last commit.
func (e entrant) roles() (primary, standby lab.Member) {
	if commits := e.commits(); len(commits) > 0 && commits[len(commits)-1].Node == lab.DB2.Name {
		return lab.DB2, lab.DB1
	}
	return lab.DB1, lab.DB2
}

// gap is the time between the commits on either side of the first write to fail after a moment.
func (e entrant) gap(since time.Time) time.Duration {
	var last time.Time
	failed := false
	for _, entry := range e.book.Entries() {
		switch {
		case entry.Err != nil:
			failed = failed || entry.Answered.After(since)
		case failed:
			return entry.Answered.Sub(last)
		default:
			last = entry.Answered
		}
	}
	e.t.Fatal("the writer noticed nothing")
	return 0
}

// sample is repeated measurements of one thing.
type sample[T time.Duration | float64] []T

func (s sample[T]) median() T {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

type timings = sample[time.Duration]

func sumUp(s timings) string {
	return fmt.Sprintf("%d runs: best %.2f s, median %.2f s, worst %.2f s", len(s), slices.Min(s).Seconds(), s.median().Seconds(), slices.Max(s).Seconds())
}
