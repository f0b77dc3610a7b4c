package api

import (
	"time"

	"github.com/failoverd/failoverd/detector"
)

// Sight is what one server sees at one endpoint of a managed database.
type Sight struct {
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
