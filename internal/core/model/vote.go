package model

import (
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
)

// Vote is one server's opinion of a service in an epoch.
type Vote struct {
	Epoch        fencing.Epoch                  `json:"epoch"`
	Databases    map[MemberName]detector.Health `json:"databases,omitempty"`
	Applications map[RegionName]detector.Health `json:"applications,omitempty"`
	// Silent are the databases that have stopped answering. That is only told, and nothing moves for it.
	Silent map[MemberName]bool `json:"silent,omitempty"`
	// Failures are the errors of the probes that are not up, by what they probe, in words.
	Failures map[string]string `json:"failures,omitempty"`
	// Endpoints are those of a managed database.
	Endpoints map[RegionName]EndpointHealth `json:"endpoints,omitempty"`
	// Lapsed is set if the server has seen no renewal for a lease.
	Lapsed bool `json:"lapsed,omitempty"`
	// Stamp is no earlier than that of any renewal to which the server has promised.
	Stamp time.Time `json:"stamp"`
}

// EndpointHealth is what one server sees at one endpoint of a managed database.
type EndpointHealth struct {
	Health detector.Health `json:"health"`
	// Primary is set if the probe commits there, and does not only read.
	Primary bool `json:"primary,omitempty"`
	// Writable or Recovering is set if the last probe got as far as learning that.
	Writable   bool `json:"writable,omitempty"`
	Recovering bool `json:"recovering,omitempty"`
	// Beat is the newest heartbeat that the server has committed or read there, by the primary's clock.
	Beat time.Time `json:"beat,omitzero"`
	// Trouble is why the last probe failed.
	Trouble string `json:"trouble,omitempty"`
}
