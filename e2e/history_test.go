//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

var (
	historyCount = flag.Int("histories", 0, "how many random histories TestHistories makes; 0 skips it")
	historySeed  = flag.Uint64("histories.seed", 1, "the seed of the first; every fourth is on the awkward database")
	historySteps = flag.Int("histories.steps", 6, "how many things happen in each")
)

// history is one cluster to which random things happen while a client writes.
type history struct {
	*traffic
	random *rand.Rand
	// victim is the one repository that is damaged, so that a rebuild always has the other.
	victim  model.RepositoryName
	rewinds []rewind
	// began is when the database had the client's tables.
	began time.Time
}

var historyEvents = []struct {
	name string
	do   func(*history)
}{
	{"backup", (*history).backUp}, {"failover", (*history).failOver}, {"switchover", (*history).switchOver},
	{"restore in place", (*history).replace}, {"release and adoption", (*history).changeHands}, {"rebuild", (*history).rebuild},
	{"expiry", (*history).expire}, {"damage", (*history).damage},
}

// TestShortHistoryRestores has a release and adoption, and then a rebuild by the manual's page.
func TestShortHistoryRestores(t *testing.T) {
	t.Parallel()
	liveHistory(t, 3, 2)
}

func TestHistories(t *testing.T) {
	if *historyCount == 0 {
		t.Skip("skipped: make histories runs this test")
	}
	for seed := *historySeed; seed < *historySeed+uint64(*historyCount); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			liveHistory(t, seed, *historySteps)
		})
	}
}

// liveHistory's seed chooses what happens and where. The processes' timing differs from run to run.
func liveHistory(t *testing.T, seed uint64, steps int) {
	options := lab.Options{Backups: true, Edit: func(_ *lab.Lab, topology string) string {
		return strings.NewReplacer("archive_timeout: 10s", "archive_timeout: 2s", "ttl: 5s", "ttl: 1s").Replace(topology) +
			"      " + longRetention + "\n" + noTests
	}}
	var c cluster
	if seed%4 == 0 {
		a := newAwkward(t, options)
		a.adopt()
		c = a.cluster
	} else {
		options.Postgres = withSmallSegments(t)
		c = create(t, options)
		must.Do(t, c.Boot(t.Context()))
	}
	h := &history{traffic: c.write(c.Writer()), random: rand.New(rand.NewPCG(seed, 0)), began: time.Now()}
	h.victim = lab.Repositories[h.random.IntN(len(lab.Repositories))]
	h.settle()
	for step := range uint64(steps) {
		// No choice depends on how many an earlier event has made.
		h.random = rand.New(rand.NewPCG(seed, step+1))
		event := historyEvents[h.random.IntN(len(historyEvents))]
		t.Logf("%s %s", time.Now().UTC().Format(time.StampMilli), event.name)
		event.do(h)
		h.settle()
	}
	h.requirePrimary()
	h.awaitKeptTopology()
	h.requireWindows(h.loseEverything(), 3)
}

// settle waits until the service is protected, and the whole repository has a commit from now on.
func (h *history) settle() {
	h.t.Helper()
	h.awaitState(model.Protected)
	since := time.Now()
	h.awaitAnyCommit(since)
	whole := lab.Repositories[1-slices.Index(lab.Repositories, h.victim)]
	h.await("a window that reaches the present", func(context.Context) error {
		windows := h.windows(whole)
		return lab.Unless(len(windows) > 0 && windows[len(windows)-1].To.After(since), fmt.Sprint("the windows are ", windows))
	})
}

func (h *history) primary() lab.Member {
	node, _ := h.Member(h.service().Primary.Node)
	return node
}

func (h *history) backUp() { h.drctl("backup", "run", "orders").expect(exitDone) }

func (h *history) switchOver() { h.drctl("switchover", "orders", "--yes").expect(exitDone) }

func (h *history) failOver() {
	old := h.primary()
	h.killHosts(old)
	h.awaitAnyCommit(time.Now())
	must.Do(h.t, h.Start(old))
	h.awaitStreaming(old)
}

func (h *history) replace() {
	listings, err := h.client.Backups(h.t.Context(), lab.Service)
	must.Do(h.t, err)
	windows := listings[1-slices.Index(lab.Repositories, h.victim)].Windows
	// The newest backup is never expired, so its window outlasts the command.
	last := windows[len(windows)-1]
	target := h.momentIn(last)
	for slices.ContainsFunc(h.rewinds, func(r rewind) bool { return r.spans(target) }) {
		target = h.momentIn(last)
	}
	h.t.Log("to", target.Format(time.StampMicro))
	h.drctl("restore", "orders", "--replace", "--to-time", target.Format(time.RFC3339Nano), "--yes").expect(exitDone)
	h.noteRewind(target)
}

func (h *history) changeHands() {
	h.drctl("release", "orders", "--yes").expect(exitDone)
	h.awaitAnyCommit(time.Now())
	h.drctl("adopt", "orders", "--yes").expect(exitDone)
}

func (h *history) rebuild() {
	h.awaitKeptTopology()
	lost, desk := time.Now(), h.loseEverything()
	reached := h.requireWindows(desk, 1)
	if age := lost.Sub(reached); age > 10*time.Second {
		h.t.Errorf("the last %s before the loss cannot be restored", age)
	}
	h.cluster = h.followRebuildPage(desk)
	h.noteRewind(reached)
}

func (h *history) noteRewind(to time.Time) {
	micros, err := strconv.ParseInt(h.sql(h.primary(), "select (extract(epoch from pg_postmaster_start_time()) * 1e6)::bigint"), 10, 64)
	must.Do(h.t, err)
	h.rewinds = append(h.rewinds, rewind{to: to, at: time.UnixMicro(micros)})
}

const longRetention = "retain: 35d"

func (h *history) expire() {
	brief := fmt.Sprintf("retain: %ds", 1+h.random.IntN(15))
	h.drctl("apply", "--yes", "--accept-backup-loss", "-f", h.editedTopology(longRetention, brief)).expect(exitDone)
	h.backUp()
	h.drctl("apply", "--yes", "-f", h.TopologyFile()).expect(exitDone)
}

// damage removes or cuts short one object, of a kind chosen first so that the rare ones have their turn.
func (h *history) damage() {
	var objects []string
	patterns := []string{"wal/*/*", "wal/*/*", "wal/*.history", "backups/2*", "data/*/0*"}
	for len(objects) == 0 {
		var err error
		objects, err = fs.Glob(os.DirFS(h.RepositoryDir(h.victim)), "orders/*/"+patterns[h.random.IntN(len(patterns))])
		must.Do(h.t, err)
	}
	how, object := h.random.IntN(3), objects[h.random.IntN(len(objects))]
	h.t.Log([]string{"emptying", "halving", "removing"}[how], object, "in", h.victim)
	path := filepath.Join(h.RepositoryDir(h.victim), object)
	if info, err := os.Stat(path); err != nil {
		h.t.Log("it has just expired")
	} else if how == 2 {
		must.Do(h.t, os.Remove(path))
	} else {
		must.Do(h.t, os.Truncate(path, int64(how)*info.Size()/2))
	}
}
