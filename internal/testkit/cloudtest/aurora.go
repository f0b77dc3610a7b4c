package cloudtest

import (
	"net/url"
	"slices"
	"strconv"
)

// move is a global cluster's switchover or failover.
type move struct {
	status string
	to     *Database
}

// aurora refuses a failover outside the target's region, and a switchover outside the primary's.
func (c *Cloud) aurora(region, action string, form url.Values) (string, *refusal) {
	if form.Get("GlobalClusterIdentifier") != c.Global {
		return "", refuse("GlobalClusterNotFoundFault")
	}
	var members string
	var writer, target *Database
	for _, d := range c.Databases {
		if !d.Global {
			continue
		}
		members += tag("GlobalClusterMember", tag("DBClusterArn", d.arn()), tag("IsWriter", strconv.FormatBool(d.Writer)), tag("SynchronizationStatus", "connected"))
		if d.Writer {
			writer = d
		} else if d.arn() == form.Get("TargetDbClusterIdentifier") {
			target = d
		}
	}
	if action == "DescribeGlobalClusters" {
		moving := ""
		if c.moving != nil {
			moving = tag("FailoverState", tag("Status", c.moving.status), tag("ToDbClusterArn", c.moving.to.arn()))
		}
		return tag("GlobalClusters", tag("GlobalClusterMember", tag("GlobalClusterIdentifier", c.Global), tag("GlobalClusterMembers", members), moving)), nil
	}
	// Without AllowDataLoss, a failover is a switchover.
	forced := action == "FailoverGlobalCluster" && form.Get("AllowDataLoss") == "true"
	switch {
	case c.moving != nil:
		return "", refuse("InvalidGlobalClusterStateFault")
	case target == nil, !forced && slices.Contains(c.Down, writer.Region):
		return "", wrongState(true)
	case forced && region != target.Region, !forced && region != writer.Region:
		return "", refuse("InvalidParameterValue")
	}
	c.moving = &move{"pending", target}
	c.stages(func() {
		if c.moving.status = "failing-over"; !forced {
			c.moving.status = "switching-over"
			call(writer.OnDemote)
		}
	}, func() { writer.Writer, target.Writer = false, true }, func() { call(target.OnPromote); c.moving = nil })
	return "", nil
}
