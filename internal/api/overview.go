package api

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Overview is a status with what each server sees, and what the loss of each region would do.
type Overview struct {
	Status Status `json:"status"`
	// Time is by the cluster's clock.
	Time     time.Time                             `json:"time"`
	Regions  []model.RegionName                    `json:"regions"`
	Outlooks map[model.ServiceName]summary.Outlook `json:"outlooks"`
	// TopologyVersion grows with each change of the topology.
	TopologyVersion uint64 `json:"topology_version,omitempty"`
}

// Overview returns what is true now, in more detail than [Client.Status].
func (c *Client) Overview(ctx context.Context) (Overview, error) {
	overview, err := read[Overview](ctx, c, RouteOverview)
	if overview.Status.Stale {
		// Another server may be on the majority's side of a partition.
		c.chosen.Store(nil)
	}
	return overview, err
}
