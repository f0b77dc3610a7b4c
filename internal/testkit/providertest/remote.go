package providertest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/dnsctl/owned"
)

var remoteCases = map[string]func(scene){
	"frozen-leader":      scene.frozenLeader,
	"failed-read":        scene.failedRead,
	"later-format":       scene.laterFormat,
	"repairs":            scene.repairs,
	"leaves-others":      scene.leavesOthers,
	"passes-a-name-on":   scene.passesANameOn,
	"changes-take-turns": scene.changesTakeTurns,
}

func (s scene) zone() *owned.Zone { return s.Provider.(*owned.Zone) }

// byHand gives a name an address, or none, as its administrator would.
func (s scene) byHand(label, address string) {
	s.Helper()
	var add []owned.Set
	if address != "" {
		add = []owned.Set{{Name: s.name(label), Type: owned.A, TTL: 300, Values: []string{address}}}
	}
	old, err := s.zone().Read(s.Context(), s.name(label), owned.A)
	if err == nil {
		_, err = s.zone().Swap(s.Context(), old, add)
	}
	if err != nil {
		s.Fatal(err)
	}
}

// meddling is a store that calls a function before each read or swap.
type meddling struct {
	owned.Store
	read func(name string) error
	swap func()
}

func (m meddling) Read(ctx context.Context, name string, types ...owned.Type) ([]owned.Set, error) {
	if m.read != nil {
		if err := m.read(name); err != nil {
			return nil, err
		}
	}
	return m.Store.Read(ctx, name, types...)
}

func (m meddling) Swap(ctx context.Context, remove, add []owned.Set) (string, error) {
	m.swap()
	return m.Store.Swap(ctx, remove, add)
}

// frozenLeader has a newer move end between a leader's reads and its write. That move leaves
// the address as the leader read it, so only the host's comparison of the TXT record can refuse.
func (s scene) frozenLeader() {
	s.applies(s.change(1, s.record("db", "192.0.2.1")), nil)
	deposed := owned.New(meddling{Store: s.zone().Store, swap: func() {
		s.applies(s.change(3, s.record("db", "192.0.2.1")), nil)
	}}, Zone, Cluster)
	late := s.change(2, s.record("db", "192.0.2.2"), s.record("app", "192.0.2.4"))
	if err := deposed.Apply(s.Context(), late); !errors.Is(err, dnsctl.ErrStaleEpoch) {
		s.Errorf("the late write ended with %v", err)
	}
	s.answers("db", "192.0.2.1")
	s.answers("app")
}

func (s scene) failedRead() {
	s.applies(s.change(1, s.record("db", "192.0.2.1"), s.record("app", "192.0.2.3")), nil)
	next := s.change(2, s.record("db", "192.0.2.2"))
	halfway := owned.New(meddling{Store: s.zone().Store, swap: func() { s.Error("it wrote after a read had failed") },
		read: func(name string) error {
			if name == s.name("app") {
				return context.DeadlineExceeded
			}
			return nil
		}}, Zone, Cluster)
	if err := halfway.Apply(s.Context(), next); !errors.Is(err, context.DeadlineExceeded) {
		s.Errorf("with one read that timed out: got %v", err)
	}
	resume := s.Silence()
	ctx, cancel := context.WithTimeout(s.Context(), 200*time.Millisecond)
	defer cancel()
	err := s.Provider.Apply(ctx, next)
	if resume(); !errors.Is(err, context.DeadlineExceeded) {
		s.Errorf("with a silent host: got %v", err)
	}
	s.answers("db", "192.0.2.1")
	s.answers("app", "192.0.2.3")
}

func (s scene) repairs() {
	change := s.change(1, s.record("db", "192.0.2.1"), s.record("app", "192.0.2.3"))
	s.applies(change, nil)
	s.byHand("db", "192.0.2.66")
	s.byHand("app", "")
	outcome, err := s.zone().Publish(s.Context(), change)
	want := []string{s.name("db") + " was A 192.0.2.66 with a TTL of 300s", s.name("app") + " was missing"}
	if err != nil || !slices.Equal(outcome.Repaired, want) {
		s.Errorf("got %q, %v; want %q", outcome.Repaired, err, want)
	}
	// A move is no repair, and a name with nowhere to point keeps its answer.
	change = s.change(2, s.record("db"), s.record("app", "192.0.2.4"))
	if outcome, err = s.zone().Publish(s.Context(), change); err != nil || len(outcome.Repaired) > 0 || len(outcome.Owned) != 2 {
		s.Errorf("got %+v, %v", outcome, err)
	}
	change.Version++
	s.applies(change, nil)
	s.answers("db", "192.0.2.1")
	s.answers("app", "192.0.2.4")
}

func (s scene) leavesOthers() {
	s.byHand("mail", "192.0.2.25")
	s.byHand("app", "192.0.2.80")
	s.byHand("db", "192.0.2.1")
	app := s.record("app", "192.0.2.3")
	// The database's name already has the right answer, which hands it over.
	s.applies(s.change(1, s.record("db", "192.0.2.1"), app), dnsctl.ErrNotOwned)
	err := s.Provider.Apply(s.Context(), s.change(2, s.record("db", "192.0.2.2"), app))
	if !errors.Is(err, dnsctl.ErrNotOwned) || !strings.Contains(err.Error(), app.Name+" is A 192.0.2.80") {
		s.Errorf("got %v", err)
	}
	s.answers("db", "192.0.2.2")
	s.answers("app", "192.0.2.80")

	app.TakeOver = true
	s.applies(s.change(2, app), nil)
	s.answers("app", "192.0.2.3")
	s.answers("mail", "192.0.2.25")
}

func (s scene) passesANameOn() {
	s.applies(s.change(5, s.record("app", "192.0.2.3")), nil)
	leaving := s.change(5)
	leaving.Spared = []string{s.name("app")}
	s.applies(leaving, nil)
	s.answers("app", "192.0.2.3")
	// Another service has epochs of its own.
	for _, address := range []string{"192.0.2.3", "192.0.2.4"} {
		s.applies(dnsctl.Change{Service: "heir", Epoch: 1, Records: []dnsctl.Record{s.record("app", address)}}, nil)
	}
	s.answers("app", "192.0.2.4")
}

func (s scene) changesTakeTurns() {
	labels := []string{"a", "b", "c", "d"}
	var applying sync.WaitGroup
	for _, label := range labels {
		applying.Go(func() {
			if err := s.Provider.Apply(s.Context(),
				dnsctl.Change{Service: "turn-" + label, Epoch: 1, Records: []dnsctl.Record{s.record(label, "192.0.2.1")}}); err != nil {
				s.Error(err)
			}
		})
	}
	applying.Wait()
	for _, label := range labels {
		s.answers(label, "192.0.2.1")
	}
}

// laterFormat has a later release write the TXT record, whose epoch this one then cannot read.
func (s scene) laterFormat() {
	change := s.change(1, s.record("db", "192.0.2.1"))
	later := owned.Set{Name: change.Service + "." + Cluster + "._failoverd." + Zone, Type: owned.TXT,
		TTL: 60, Values: []string{"format=2 epoch=9"}}
	if _, err := s.zone().Swap(s.Context(), nil, []owned.Set{later}); err != nil {
		s.Fatal(err)
	}
	if err := s.zone().Apply(s.Context(), change); err == nil || !strings.Contains(err.Error(), "from a later release") {
		s.Errorf("the write ended with %v", err)
	}
	s.answers("db")
}
