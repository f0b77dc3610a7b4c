package commands

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// SetAlerts puts the alerts that have begun or ended into the events.
type SetAlerts struct {
	Service model.ServiceName `json:"service"`
	Alerts  []state.Alert     `json:"alerts"`
	// Unprotected replaces the service's.
	Unprotected model.Unprotected `json:"unprotected,omitzero"`
}

func (c SetAlerts) apply(e *edit) error {
	service, err := e.inAnyEpoch(c.Service)
	if err != nil {
		return err
	}
	var keys []string
	for _, alert := range c.Alerts {
		if keys = append(keys, alert.Key); !slices.Contains(service.Alerts, alert.Key) {
			if alert.Topic == model.TopicBackup && e.Topology.Services[c.Service].Backup != nil {
				beginGap(&service.History, alert, e.at)
			}
			e.record("alert", c.Service, alert.Message)
			e.raise(cmp.Or(alert.Topic, model.TopicAlert), c.Service, alert.Key, fmt.Sprintf("%s: %s", c.Service, alert.Message))
		}
	}
	for _, key := range service.Alerts {
		if !slices.Contains(keys, key) {
			endGap(&service.History, key, e.at)
			e.record("alert-ended", c.Service, key)
			e.resolve(c.Service, key, fmt.Sprintf("%s: no longer so: %s", c.Service, key))
		}
	}
	service.Alerts, service.Unprotected = keys, c.Unprotected
	e.set(c.Service, service)
	return nil
}

// SetReadiness records a change of readiness, or a day's worth of none.
type SetReadiness struct {
	Service model.ServiceName `json:"service"`
	Failing []string          `json:"failing,omitempty"`
	Summary string            `json:"summary"`
}

func (c SetReadiness) apply(e *edit) error {
	service, err := e.inAnyEpoch(c.Service)
	if err != nil {
		return err
	}
	_, open := e.Outbox.Open[string(c.Service)+"/readiness"]
	service.Readiness = state.Readiness{At: e.at, Failing: c.Failing}
	e.set(c.Service, service)
	e.recordOf(0, "readiness", c.Service, c.Summary)
	switch {
	case len(c.Failing) > 0:
		e.raise(model.TopicReadiness, c.Service, "readiness", c.Summary)
	case open:
		e.resolve(c.Service, "readiness", c.Summary)
	default:
		e.send(model.Notice{Topic: model.TopicReadiness, Service: c.Service, Message: c.Summary})
	}
	return nil
}
