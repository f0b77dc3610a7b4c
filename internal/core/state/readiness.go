package state

import (
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Readiness is what the leader last recorded of a service's readiness.
type Readiness struct {
	At time.Time `json:"at"`
	// Failing are the checks that would stop a failover.
	Failing []string `json:"failing,omitempty"`
}

// SetReadiness records a change of readiness, or a day's worth of none.
type SetReadiness struct {
	Service model.ServiceName `json:"service"`
	Failing []string          `json:"failing,omitempty"`
	Summary string            `json:"summary"`
}

func (c SetReadiness) apply(e *edit) error {
	service, err := e.service(c.Service, e.Service(c.Service).Epoch)
	if err != nil {
		return err
	}
	_, open := e.Outbox.Open[string(c.Service)+"/readiness"]
	service.Readiness = Readiness{e.at, c.Failing}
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
