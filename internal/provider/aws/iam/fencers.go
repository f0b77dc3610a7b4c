package iam

import (
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

// fencers may stop or empty only what the topology names. EC2's descriptions cannot be limited.
func fencers(t model.Topology) (all []need) {
	for _, name := range t.ServiceNames() {
		service := t.Services[name]
		for _, fencer := range service.Fencers {
			for _, place := range slices.Sorted(maps.Keys(fencer.Resources)) {
				access := t.Regions[service.Places()[place]].AWS
				look, act, kind := []string{"ec2:DescribeInstances"}, "ec2:StopInstances", "instance/"
				if fencer.Driver == model.FencerSecurityGroup {
					look = []string{"ec2:DescribeSecurityGroupRules", "ec2:DescribeSecurityGroups"}
					act, kind = "ec2:RevokeSecurityGroupIngress", "security-group/"
				}
				all = append(all, need{access, look, []string{"*"}, nil},
					need{access, []string{act}, []string{arn(access, "ec2", kind+fencer.Resources[place])}, nil})
			}
		}
	}
	return all
}
