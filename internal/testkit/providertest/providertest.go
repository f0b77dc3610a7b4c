// Package providertest is the conformance suite of every [dnsctl.Provider].
package providertest

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/fencing"
)

// The zone of the provider under test, and the cluster that it serves.
const (
	Zone    = "dr.example.com"
	Cluster = "boxoffice"
)

// Subject is a provider and the way to see what it has done.
type Subject struct {
	Provider dnsctl.Provider
	// Server is the "host:port" of an authoritative server.
	Server string
	// Weights is set if it has weighted records.
	Weights bool
	// Silence, for a [dnsctl.Remote], has its host answer no call until resume is called.
	Silence func() (resume func())
}

// scene is one case, whose service and names are its own.
type scene struct {
	*testing.T
	Subject
	service string
}

// Run puts a provider to every case. The services are named by [Services].
func Run(t *testing.T, subject Subject) {
	all := maps.Clone(cases)
	if _, remote := subject.Provider.(dnsctl.Remote); remote {
		maps.Copy(all, remoteCases)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t.Run(name, func(t *testing.T) { all[name](scene{t, subject, name}) })
	}
}

// Services lists those that the suite makes changes for, on a provider that is not remote.
func Services() []string { return slices.Sorted(maps.Keys(cases)) }

var cases = map[string]func(scene){
	"moves-there-and-back": scene.movesThereAndBack,
	"refuses-the-past":     scene.refusesThePast,
	"drops-a-name":         scene.dropsAName,
	"all-or-nothing":       scene.allOrNothing,
	"weighs-or-refuses":    scene.weighsOrRefuses,
}

func (s scene) name(label string) string { return label + "." + s.service + "." + Zone }

func (s scene) record(label string, targets ...string) dnsctl.Record {
	return dnsctl.Record{Name: s.name(label), TTL: 5 * time.Second, Targets: targets}
}

func (s scene) change(epoch fencing.Epoch, records ...dnsctl.Record) dnsctl.Change {
	return dnsctl.Change{Service: s.service, Epoch: epoch, Version: 10, Records: records}
}

// applies fails the test unless a change ends with an error, which may be nil.
func (s scene) applies(change dnsctl.Change, want error) {
	s.Helper()
	if err := s.Provider.Apply(s.Context(), change); !errors.Is(err, want) {
		s.Fatalf("epoch %d: got %v, want %v", change.Epoch, err, want)
	}
}

// answers asks at once, since Apply has waited. With no targets it wants no such name.
func (s scene) answers(label string, targets ...string) {
	s.Helper()
	got, err := dnsctl.Lookup(s.Context(), s.Server, s.name(label))
	if !slices.Equal(got, targets) || (err != nil && !strings.Contains(err.Error(), "NXDOMAIN")) {
		s.Errorf("%s is %q (%v), want %q", label, got, err, targets)
	}
}

func (s scene) movesThereAndBack() {
	for i, targets := range [][]string{{"192.0.2.1"}, {"192.0.2.2"}, {"192.0.2.1"},
		{"lb.example.net"}, {"192.0.2.2", "192.0.2.3", "2001:db8::1"}} {
		change := s.change(fencing.Epoch(i+1), s.record("db", targets...))
		s.applies(change, nil)
		s.answers("db", targets...)
		if i == 0 {
			s.applies(change, nil)
		}
	}
}

func (s scene) refusesThePast() {
	s.applies(s.change(2, s.record("db", "192.0.2.2")), nil)
	s.applies(s.change(1, s.record("db", "192.0.2.1")), dnsctl.ErrStaleEpoch)
	earlier := s.change(2, s.record("db", "192.0.2.1"))
	earlier.Version--
	s.applies(earlier, dnsctl.ErrStaleEpoch)
	// An epoch counts even if it changes no record.
	s.applies(s.change(4, s.record("db", "192.0.2.2")), nil)
	s.applies(s.change(3, s.record("db", "192.0.2.1")), dnsctl.ErrStaleEpoch)
	s.answers("db", "192.0.2.2")
}

func (s scene) dropsAName() {
	s.applies(s.change(1, s.record("db", "192.0.2.1"), s.record("app", "192.0.2.3")), nil)
	s.applies(s.change(1, s.record("db", "192.0.2.1")), nil)
	s.answers("db", "192.0.2.1")
	s.answers("app")
}

func (s scene) allOrNothing() {
	s.applies(s.change(1, s.record("db", "192.0.2.1")), nil)
	if s.Provider.Apply(s.Context(), s.change(2, s.record("db", "192.0.2.2"), s.record("app", "a.example.net", "b.example.net"))) == nil {
		s.Error("a name with two CNAMEs was accepted")
	}
	s.answers("db", "192.0.2.1")
}

func (s scene) weighsOrRefuses() {
	record := s.record("app", "192.0.2.1", "192.0.2.2", "192.0.2.3")
	if record.Weights = []int{1, 1, 2}; !s.Weights {
		s.applies(s.change(1, record), dnsctl.ErrUnsupported)
		s.answers("app")
		return
	}
	s.applies(s.change(1, record), nil)
	s.applies(s.change(1, record), nil)
	seen := map[string]int{}
	for range 400 {
		answer, err := dnsctl.Lookup(s.Context(), s.Server, record.Name)
		if err != nil || !record.Admits(answer) {
			s.Fatalf("got %q, %v", answer, err)
		}
		seen[answer[0]]++
	}
	// The bounds are six standard deviations away.
	if heavy := seen["192.0.2.3"]; len(seen) != 3 || heavy < 140 || heavy > 260 {
		s.Errorf("the answers were %v", seen)
	}
	s.applies(s.change(2, s.record("app", "192.0.2.2")), nil)
	s.answers("app", "192.0.2.2")
}
