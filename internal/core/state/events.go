package state

import (
	"iter"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	keptEvents = 2000
	// keptOlderEvents bounds the state. It leaves room for 50 actions a day.
	keptOlderEvents = 20000
)

// AllEvents gives every event that is kept, oldest first.
func (s *State) AllEvents() iter.Seq[*model.Event] {
	return slices.Values(slices.Concat(s.OlderEvents, s.Events))
}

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
