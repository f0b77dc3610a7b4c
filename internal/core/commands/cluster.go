package commands

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// Admit accepts an incarnation of a member in place of any earlier one. The
// first admission also names the cluster's formation.
type Admit struct {
	Member      model.MemberName  `json:"member"`
	Incarnation model.Incarnation `json:"incarnation"`
}

func (c Admit) apply(e *edit) error {
	old, replaces := e.Members[c.Member]
	if replaces && old.Incarnation == c.Incarnation {
		return nil
	}
	e.Formation = cmp.Or(e.Formation, model.Formation(c.Incarnation))
	e.Members = with(e.Members, c.Member, state.Member{Incarnation: c.Incarnation, Index: e.Index, Replaces: replaces})
	message := fmt.Sprintf("%s joined the cluster", c.Member)
	if replaces {
		message = fmt.Sprintf("%s came back without its state and was admitted again", c.Member)
	}
	e.record("member", "", message)
	for _, name := range slices.Sorted(maps.Keys(e.Services)) {
		service := e.Service(name)
		switch {
		case service.Holder != c.Member, service.Ownership.Released:
			continue
		case service.SystemID == "":
			service.Incarnation = c.Incarnation // nothing has been started yet
		default:
			if run, active := e.ActiveRun(name); active && !run.Promoted && !service.IsRevoked() && !run.Traits().Unplanned {
				// It would wait for a primary that cannot start, and keep a failover or a rollback waiting.
				if err := (EndRun{run.ID, model.RunRolledBack, fmt.Sprintf("%s has lost its state", c.Member)}).apply(e); err != nil {
					return err
				}
				service = e.Service(name)
			}
			// The earlier copy may be running still, so the new one needs a proof like anybody else.
			service.Revoked = service.Epoch
			e.record("revoke", name, fmt.Sprintf("epoch %d is revoked, since its holder has lost its state", service.Epoch))
		}
		e.put(name, service)
	}
	return nil
}

// Pause stops or resumes automation for a service, or for all if it names none.
type Pause struct {
	Service model.ServiceName `json:"service,omitempty"`
	Paused  bool              `json:"paused"`
	Reason  string            `json:"reason,omitempty"`
}

func (c Pause) apply(e *edit) error {
	kind, message := "resume", "automation resumed"
	if c.Paused {
		kind, message = "pause", "automation paused"
	}
	if c.Service == "" {
		if e.Paused == c.Paused {
			return nil
		}
		e.Paused = c.Paused
		for name := range e.Topology.Services {
			e.put(name, e.Service(name))
		}
		message += " for the cluster"
	} else {
		service, err := e.inAnyEpoch(c.Service)
		if err != nil {
			return err
		}
		if !c.Paused && e.Paused && !service.Paused {
			return conflict("automation is paused for the whole cluster, not for %s alone; to resume it: drctl resume", c.Service)
		}
		if service.Paused == c.Paused {
			return nil
		}
		service.Paused = c.Paused
		e.put(c.Service, service)
	}
	e.record(kind, c.Service, because(message, c.Reason))
	return nil
}

// NoteState puts a change of a service's state into the events.
type NoteState struct {
	Service model.ServiceName `json:"service"`
	State   string            `json:"state"`
	Reason  string            `json:"reason"`
}

func (c NoteState) apply(e *edit) error {
	service, err := e.inAnyEpoch(c.Service)
	if err != nil || service.Noted == c.State {
		return err
	}
	now := model.ServiceState(c.State)
	if service.Noted = c.State; now == model.Protected || now == model.Degraded {
		service.Declined = 0
	}
	e.set(c.Service, service)
	e.record("state", c.Service, c.State+": "+c.Reason)
	if now == model.Protected {
		e.resolve(c.Service, failedMove, fmt.Sprintf("%s is %s: %s", c.Service, now, c.Reason))
	}
	for _, topic := range []model.Topic{model.TopicBlocked, model.TopicDown, model.TopicDegraded} {
		// Between blocked and down, nothing is resolved.
		if message := fmt.Sprintf("%s is %s: %s", c.Service, now, c.Reason); string(topic) == c.State {
			e.raise(topic, c.Service, c.State, message)
		} else if now != model.Blocked && now != model.Down {
			e.resolve(c.Service, string(topic), message)
		}
	}
	return nil
}
