package api

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// DrillRequest asks for a drill.
type DrillRequest struct {
	AcceptDataLoss bool `json:"accept_data_loss,omitempty"`
	model.RunRequest
}

// WatchOrder asks a server what it has seen as a drill's client.
type WatchOrder struct {
	Run model.RunID `json:"run"`
	// Start has it begin, unless it has. Finish has it stop, and count what was lost.
	Start  bool `json:"start,omitempty"`
	Finish bool `json:"finish,omitempty"`
}

// FaultOrder starts a fault, once for each run, or ends it. Its JSON is a stored format.
type FaultOrder struct {
	// Started tells the runs of a recovered cluster from those before.
	Run     model.RunID       `json:"run"`
	Started time.Time         `json:"started"`
	Service model.ServiceName `json:"service"`
	Fault   model.Fault       `json:"fault"`
	End     bool              `json:"end,omitempty"`
}

// DrillStatus is one of the topology's drills.
type DrillStatus struct {
	Name    model.DrillName   `json:"name"`
	Service model.ServiceName `json:"service"`
	Depth   model.DrillKind   `json:"depth"`
	Next    time.Time         `json:"next,omitzero"`
	Running model.RunID       `json:"running,omitempty"`
	Last    *model.Record     `json:"last,omitempty"`
}

// Drills lists the drills.
func (c *Client) Drills(ctx context.Context) ([]DrillStatus, error) {
	return read[[]DrillStatus](ctx, c, RouteDrills)
}
