package fencing

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// simulated is a grantor with a disk and a clock of its own.
type simulated struct {
	*Grantor
	disk   Memory
	saving *Memory
	offset time.Duration
}

// world has a holder under each version of the terms, and a network that
// delays, reorders and loses messages.
type world struct {
	random   *rand.Rand
	now      Instant
	terms    []Terms
	holders  []*Holder
	grantors map[Member]*simulated
	inFlight []func()
	proof    Proof
}

func newWorld(seed uint64) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), grantors: map[Member]*simulated{}}
	for range 1 + w.random.IntN(2) {
		terms := []Terms{noStandby, oneStandby, twoStandbys}[w.random.IntN(3)]
		terms.Lease = time.Duration(1+w.random.IntN(5)) * time.Second
		w.terms, w.holders = append(w.terms, terms), append(w.holders, NewHolder(terms))
	}
	for _, name := range twoStandbys.Grantors() {
		g := &simulated{disk: Memory{Length: lease}}
		w.grantors[name] = g
		w.restart(g)
	}
	return w
}

func (w *world) restart(g *simulated) {
	if g.saving != nil && w.random.IntN(2) == 0 {
		g.disk = *g.saving // the write landed just before the crash
	}
	g.saving, g.offset = nil, time.Duration(w.random.Int64N(int64(time.Hour)))
	g.Grantor = NewGrantor(g.disk, w.now.Add(g.offset))
}

func (w *world) renew() {
	i := w.random.IntN(len(w.terms))
	renewal := w.holders[i].Begin(w.now)
	for _, name := range w.terms[i].Grantors() {
		w.inFlight = append(w.inFlight, func() {
			if g := w.grantors[name]; g.Promise(1, w.terms[i].Lease, w.now.Add(g.offset)) {
				w.inFlight = append(w.inFlight, func() { renewal.Promised(name) })
			}
		})
	}
}

func (w *world) step(revoking bool) {
	name := twoStandbys.Grantors()[w.random.IntN(len(w.grantors))]
	g := w.grantors[name]
	switch n := w.random.IntN(100); {
	case n < 10:
		w.now = w.now.Add(time.Duration(w.random.Int64N(int64(500 * time.Millisecond))))
	case n < 15:
		w.renew()
	case n < 65 && len(w.inFlight) > 0:
		i := w.random.IntN(len(w.inFlight))
		deliver := w.inFlight[i]
		w.inFlight = slices.Delete(w.inFlight, i, i+1)
		if n < 60 {
			deliver()
		}
	case n < 65:
	case n < 67:
		w.restart(g)
	case n < 72:
		g.SetLength(time.Duration(1+w.random.IntN(5)) * time.Second)
	case n < 76 && revoking:
		g.Revoke(1)
	case n < 86 && g.saving != nil:
		g.disk, g.saving = *g.saving, nil
		g.Saved(g.disk)
	case n < 86:
		memory, _ := g.BeginSave(w.now.Add(g.offset))
		g.saving = &memory
	default:
		if at, durable := g.ConfirmsAt(1); durable && at <= w.now.Add(g.offset) && !slices.Contains(w.proof.Confirmed, name) {
			w.proof.Confirmed = append(w.proof.Confirmed, name)
		}
	}
}

func TestProofNeverHoldsWhileTheHolderMayWrite(t *testing.T) {
	const seeds = 1000
	contested := 0
	for seed := range uint64(seeds) {
		w := newWorld(seed)
		leasedWhileRevoking := false
		for step := range 1500 {
			revoking := step >= 200
			w.step(revoking)
			live := slices.ContainsFunc(w.holders, func(h *Holder) bool { return h.Deadline() > w.now })
			if live && w.proof.Holds(w.terms) {
				t.Fatalf("seed %d, step %d: %v prove the end of a live lease under %+v", seed, step, w.proof.Confirmed, w.terms)
			}
			leasedWhileRevoking = leasedWhileRevoking || (live && revoking)
		}
		if leasedWhileRevoking && w.proof.Holds(w.terms) {
			contested++
		}
	}
	if contested < seeds/2 {
		t.Errorf("only %d of %d runs fenced a live lease, so the test shows little", contested, seeds)
	}
}
