package iam

import (
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// managedDatabases may promote only the topology's members, and delete only tagged copies.
func managedDatabases(t model.Topology) (all []need) {
	for _, name := range t.ServiceNames() {
		if managed := t.Services[name].Managed; managed != nil {
			for _, region := range managed.Regions() {
				all = append(all, managedMember(t, managed, region)...)
			}
		}
	}
	return all
}

func managedMember(t model.Topology, managed *model.Managed, region model.RegionName) (all []need) {
	access := t.Regions[region].AWS
	in := func(resource string) string { return arn(access, "rds", resource) }
	allow := func(actions string, condition Condition, resources ...string) {
		all = append(all, need{access, strings.Fields(actions), resources, condition})
	}
	member := in("db:" + managed.Members[region].ID)
	instances, clusters := in("db:"+state.ScratchPrefix+"*"), in("cluster:"+state.ScratchPrefix+"*")
	tagged := Condition{"StringLike": {"aws:ResourceTag/" + state.ScratchTag: "*"}}
	if managed.Driver == model.DriverRDS {
		if allow("rds:DescribeDBInstances rds:PromoteReadReplica", nil, member); managed.Tests != nil {
			allow("rds:RestoreDBInstanceToPointInTime", nil, member, instances, in("og:*"), in("pg:*"), in("subgrp:*"))
			allow("rds:AddTagsToResource rds:DescribeDBInstances", nil, instances)
			allow("rds:DeleteDBInstance", tagged, instances)
		}
		return all
	}
	// A global cluster's ARN has no region, and a move names clusters in two.
	member = in("cluster:" + managed.Members[region].ID)
	global := strings.Replace(in("global-cluster:"+managed.GlobalCluster), ":"+access.Region+":", "::", 1)
	allow("rds:DescribeGlobalClusters", nil, global)
	allow("rds:DescribeDBClusters", nil, member)
	for _, other := range managed.Regions() {
		allow("rds:FailoverGlobalCluster rds:SwitchoverGlobalCluster", nil, global,
			arn(t.Regions[other].AWS, "rds", "cluster:"+managed.Members[other].ID))
	}
	if managed.Tests != nil {
		allow("rds:RestoreDBClusterToPointInTime", nil, member, clusters, in("cluster-pg:*"), in("og:*"), in("subgrp:*"))
		allow("rds:CreateDBInstance", nil, clusters, instances, in("og:*"), in("pg:*"), in("subgrp:*"))
		allow("rds:AddTagsToResource rds:DescribeDBClusters rds:DescribeDBInstances", nil, clusters, instances)
		allow("rds:DeleteDBCluster rds:DeleteDBInstance", tagged, clusters, instances)
	}
	return all
}
