package drills

import (
	"cmp"
	"fmt"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
)

// rebuilder is where a rebuild is rehearsed: on the node that runs restore tests, which has the key.
func rebuilder(view policy.View) policy.Target {
	node := view.Spec.Backup.Verify.Node
	region := cmp.Or(view.Spec.Nodes()[node].Region, view.Cluster.Topology.Agents[node].Region)
	return policy.Target{Placement: model.Placement{Node: node, Region: region}}
}

// JudgeRebuild holds a rehearsed rebuild to the hypothesis.
func JudgeRebuild(expect model.Hypothesis, rebuilt model.Rebuilt) (summary string, err error) {
	summary = fmt.Sprintf("RTO %s of %s, RPO %s of %s", round(rebuilt.RTO), expect.RTO, round(rebuilt.RPO), expect.RPO)
	if rebuilt.RTO > expect.RTO || rebuilt.RPO > expect.RPO {
		err = fmt.Errorf("the hypothesis does not hold: %s", summary)
	}
	return summary, err
}
