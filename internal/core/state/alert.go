package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Alert is something wrong with a service. Its key stays the same
// while it lasts.
type Alert struct {
	Key     string `json:"key"`
	Message string `json:"message"`
	// Topic is that of its notification, by default [model.TopicAlert].
	Topic model.Topic `json:"topic,omitempty"`
}

// SetAlerts puts the alerts that have begun or ended into the events.
type SetAlerts struct {
	Service model.ServiceName `json:"service"`
	Alerts  []Alert           `json:"alerts"`
	// Unprotected replaces the service's.
	Unprotected model.Unprotected `json:"unprotected,omitzero"`
}

func (c SetAlerts) apply(e *edit) error {
	service, err := e.service(c.Service, e.Service(c.Service).Epoch)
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
