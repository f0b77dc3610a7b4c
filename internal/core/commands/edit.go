package commands

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// edit is a state under change by one command. Only its list of runs is a copy.
// All else is shared with the state before, and is replaced instead of modified,
// so that a command costs little more with many services than with one.
type edit struct {
	state.State
	at time.Time
	by string
	// before is the state that the edit began from.
	before *state.State
	// ownsServices is set once that map is a copy.
	ownsServices bool
}

func newEdit(s *state.State, index uint64, at time.Time, by string) *edit {
	e := &edit{State: *s, at: at, by: by, before: s}
	e.Index = index
	e.Runs = slices.Clone(s.Runs)
	return e
}

// service returns a service of the topology if it is still in the given epoch.
func (e *edit) service(name model.ServiceName, epoch fencing.Epoch) (state.Service, error) {
	if _, ok := e.Topology.Services[name]; !ok {
		return state.Service{}, model.Errorf(model.CodeNotFound, "there is no service %q", name)
	}
	service := e.Service(name)
	if service.Epoch != epoch {
		return service, conflict("%s is in epoch %d, not %d", name, service.Epoch, epoch)
	}
	return service, nil
}

// inAnyEpoch returns a service of the topology, for a command that holds whoever its primary is.
func (e *edit) inAnyEpoch(name model.ServiceName) (state.Service, error) {
	return e.service(name, e.Service(name).Epoch)
}

// conflict refuses a command that the state does not allow now, and invalid one that is wrong in itself.
func conflict(format string, args ...any) error {
	return model.Errorf(model.CodeConflict, format, args...)
}
func invalid(format string, args ...any) error {
	return model.Errorf(model.CodeInvalid, format, args...)
}

// set stores a service whose agents need not know of the change.
func (e *edit) set(name model.ServiceName, service state.Service) {
	if e.ownsServices {
		e.Services[name] = &service
	} else {
		e.Services, e.ownsServices = with(e.Services, name, &service), true
	}
}

// runAt returns a run that may be modified.
func (e *edit) runAt(i int) *state.Run {
	if slices.Contains(e.before.Runs, e.Runs[i]) {
		e.Runs[i] = new(*e.Runs[i])
	}
	return e.Runs[i]
}

// put stores a service with a new version, which wakes its agents.
func (e *edit) put(name model.ServiceName, service state.Service) {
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

func without[T comparable](items []T, these ...T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(these, item) })
}

// appendKeeping returns a new list of at most so many, which ends with an item.
func appendKeeping[T any](most int, items []T, item T) []T {
	return append(slices.Clip(items[max(0, len(items)-most+1):]), item)
}

const (
	keptEvents = 2000
	// keptOlderEvents bounds the state. It leaves room for 50 actions a day.
	keptOlderEvents = 20000
)

func (e *edit) record(kind string, service model.ServiceName, message string) {
	var id model.RunID
	if run, ok := e.ActiveRun(service); ok {
		id = run.ID
	}
	e.recordOf(id, kind, service, message)
}

func (e *edit) recordOf(run model.RunID, kind string, service model.ServiceName, message string) {
	event := model.Event{
		Seq: 1, Time: e.at, Kind: kind, Service: service, Epoch: e.Service(service).Epoch, Run: run, By: e.by, Message: message,
	}
	if n := len(e.Events); n > 0 {
		event.Seq = e.Events[n-1].Seq + 1
	}
	if len(e.Events) >= keptEvents {
		e.keepOlder(e.Events[0])
	}
	e.Events = appendKeeping(keptEvents, e.Events, &event)
}

// keepOlder keeps an event that is no longer among the latest, if an auditor would ask for it.
// With no room, what the cluster did by itself goes before what a person did.
func (e *edit) keepOlder(event *model.Event) {
	if !byPerson(event) && !slices.Contains([]string{"run", "lost", "topology", "recover"}, event.Kind) {
		return
	}
	older := e.OlderEvents
	for len(older) > 0 && e.at.Sub(older[0].Time) > keptFor {
		older = older[1:]
	}
	older = append(slices.Clip(older), event)
	if len(older) > keptOlderEvents {
		at := max(0, slices.IndexFunc(older, func(old *model.Event) bool { return !byPerson(old) }))
		older = slices.Delete(older, at, at+1)
	}
	e.OlderEvents = older
}

func byPerson(event *model.Event) bool {
	role, _, isCredential := strings.Cut(event.By, ":")
	return isCredential && !model.Role(role).IsMember()
}
