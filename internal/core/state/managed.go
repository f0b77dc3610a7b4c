package state

import (
	"fmt"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Managed is where a managed database is.
type Managed struct {
	// Primary is the last member to be seen committing after its promotion. The records name it.
	Primary Instance `json:"primary,omitzero"`
	// Pending has been given an epoch, and AWS may promote it at any moment.
	Pending Instance `json:"pending,omitzero"`
	// Forced is set if that was by a failover, from which there is no way back.
	Forced bool `json:"forced,omitempty"`
	// Retired are RDS instances that a promotion has left behind for good.
	Retired []Instance `json:"retired,omitempty"`
}

// Instance is an RDS instance or an Aurora cluster.
type Instance struct {
	Region model.RegionName `json:"region"`
	ID     string           `json:"id"`
}

func (i Instance) String() string { return fmt.Sprintf("%s in %s", i.ID, i.Region) }

// InstanceIn returns a managed database's member in a region.
func InstanceIn(spec *model.Managed, region model.RegionName) Instance {
	return Instance{region, spec.Members[region].ID}
}

// Promoting reports whether a promotion is yet to be confirmed.
func (m Managed) Promoting() bool { return m.Pending != Instance{} }

// Writes reports whether a region has the primary, with no other being promoted.
func (m Managed) Writes(region model.RegionName) bool {
	return region == m.Primary.Region && !m.Promoting()
}

// Admits reports whether a member may be given an epoch. While a promotion is not confirmed
// only the same one may, or the primary that a switchover has not yet left.
func (m Managed) Admits(to Instance, switchover bool) bool {
	return !m.Promoting() || to == m.Pending || (switchover && !m.Forced && to == m.Primary)
}
