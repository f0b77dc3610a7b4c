package iam

import (
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

func workloads(t model.Topology) (all []need) {
	for _, name := range t.ServiceNames() {
		for _, spec := range t.Services[name].Capacity {
			for _, region := range slices.Sorted(maps.Keys(spec.Workloads)) {
				switch w, access := spec.Workloads[region], t.Regions[region].AWS; {
				case w.Group != "":
					all = append(all, scalingGroup(w, access)...)
				case w.Service != "":
					all = append(all, ecsService(w, access)...)
				}
			}
		}
	}
	return all
}

// unscoped is for the actions that take no resource, which only a region can confine.
func unscoped(access model.AWS, actions ...string) need {
	return need{access, actions, []string{"*"}, Condition{"StringEquals": {"aws:RequestedRegion": access.Region}}}
}

func scalingGroup(w model.Workload, access model.AWS) []need {
	return []need{
		unscoped(access, "autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeScalingActivities"),
		{access, []string{"autoscaling:UpdateAutoScalingGroup"},
			[]string{arn(access, "autoscaling", "autoScalingGroup:*:autoScalingGroupName/"+w.Group)}, nil},
	}
}

func ecsService(w model.Workload, access model.AWS) []need {
	return []need{
		unscoped(access, "application-autoscaling:DescribeScalableTargets", "ecs:DescribeTaskDefinition"),
		{access, []string{"ecs:DescribeServices", "ecs:UpdateService"},
			[]string{arn(access, "ecs", fmt.Sprintf("service/%s/%s", w.Cluster, w.Service))}, nil},
		{access, []string{"ecs:DescribeTasks"}, []string{arn(access, "ecs", "task/"+w.Cluster+"/*")}, nil},
		{access, []string{"ecs:ListTasks"}, []string{"*"}, Condition{"ArnLike": {"ecs:cluster": arn(access, "ecs", "cluster/"+w.Cluster)}}},
		// A scalable target's ARN ends in an id that the topology does not have.
		{access, []string{"application-autoscaling:RegisterScalableTarget"},
			[]string{arn(access, "application-autoscaling", "scalable-target/*")},
			Condition{"StringEquals": {"application-autoscaling:service-namespace": "ecs"}}},
	}
}
