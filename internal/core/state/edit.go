package state

import (
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
)

// edit is a state under change by one command. Only its list of runs is a copy.
// All else is shared with the state before, and is replaced instead of modified,
// so that a command costs little more with many services than with one.
type edit struct {
	State
	at time.Time
	by string
	// before is the state that the edit began from.
	before *State
	// ownsServices is set once that map is a copy.
	ownsServices bool
}

func (s *State) edit(index uint64, at time.Time, by string) *edit {
	e := &edit{State: *s, at: at, by: by, before: s}
	e.Index = index
	e.Runs = slices.Clone(s.Runs)
	return e
}

// service returns a service of the topology if it is still in the given epoch.
func (e *edit) service(name model.ServiceName, epoch fencing.Epoch) (Service, error) {
	if _, ok := e.Topology.Services[name]; !ok {
		return Service{}, model.Errorf(model.CodeNotFound, "there is no service %q", name)
	}
	service := e.Service(name)
	if service.Epoch != epoch {
		return service, model.Errorf(model.CodeConflict, "%s is in epoch %d, not %d", name, service.Epoch, epoch)
	}
	return service, nil
}

// set stores a service whose agents need not know of the change.
func (e *edit) set(name model.ServiceName, service Service) {
	if e.ownsServices {
		e.Services[name] = &service
	} else {
		e.Services, e.ownsServices = with(e.Services, name, &service), true
	}
}

// runAt returns a run that may be modified.
func (e *edit) runAt(i int) *Run {
	if slices.Contains(e.before.Runs, e.Runs[i]) {
		e.Runs[i] = new(*e.Runs[i])
	}
	return e.Runs[i]
}

// put stores a service with a new version, which wakes its agents.
func (e *edit) put(name model.ServiceName, service Service) {
	service.Version = e.Index
	e.set(name, service)
}

// with returns a copy of a map that has one more entry.
func with[K comparable, V any](old map[K]V, key K, value V) map[K]V {
	next := make(map[K]V, len(old)+1)
	maps.Copy(next, old)
	next[key] = value
	return next
}

func without(members []model.MemberName, these ...model.MemberName) []model.MemberName {
	return slices.DeleteFunc(slices.Clone(members), func(m model.MemberName) bool { return slices.Contains(these, m) })
}

// appendKeeping returns a new list of at most so many, which ends with an item.
func appendKeeping[T any](most int, items []T, item T) []T {
	return append(slices.Clip(items[max(0, len(items)-most+1):]), item)
}
