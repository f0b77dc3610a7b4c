package iam

import (
	"fmt"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
)

const scalingRole = "arn:aws:iam::123456789012:role/scaling"

func scaledEstate(t *testing.T) model.Topology {
	topology, err := config.Parse("f.yaml", []byte(`cluster: test
regions:
  a: {aws: {region: cn-north-1}}
  b: {aws: {region: us-east-2, role_arn: "`+scalingRole+`"}}
servers: {s1: {region: a, address: "127.0.0.1:7400"}}
repositories:
  main: {region: b, s3: {bucket: vault, prefix: pg, region: us-east-2, object_lock: {mode: compliance, retain: 1d}}}
notifications: {pager: {driver: sns, topic_arn: "arn:aws:sns:us-west-2:123456789012:pages"}}
services:
  web:
    home: a
    probes: [{tcp: {a: "127.0.0.1:1", b: "127.0.0.1:2"}}]
    capacity:
      - {driver: asg, group: web, active: 2}
      - {driver: asg, group: jobs, active: 2}
      - {driver: kubernetes, deployment: web, kubeconfig: {a: a.yaml, b: b.yaml}, active: 2}
  api:
    home: b
    capacity: [{driver: ecs, cluster: shop, service: api, active: 2}]
`))
	if err != nil {
		t.Fatal(err)
	}
	return topology
}

func wantStatements(t *testing.T, policy Policy, want string) {
	t.Helper()
	got := ""
	for _, s := range policy.Statement {
		got += "\n" + strings.TrimSuffix(fmt.Sprint(s.Action, s.Resource, s.Condition), " map[]")
	}
	if got != want || policy.Version != "2012-10-17" {
		t.Errorf("got %s%s\nwant%s", policy.Version, got, want)
	}
}

func TestServersGetOnlyWhatTheyScaleAndPublishTo(t *testing.T) {
	policies := Policies(scaledEstate(t), Servers)
	wantStatements(t, policies[""], `
[sts:AssumeRole] [arn:aws:iam::123456789012:role/scaling]
[autoscaling:DescribeAutoScalingGroups autoscaling:DescribeScalingActivities] [*] map[StringEquals:map[aws:RequestedRegion:cn-north-1]]
[autoscaling:UpdateAutoScalingGroup] [arn:aws-cn:autoscaling:cn-north-1:*:autoScalingGroup:*:autoScalingGroupName/jobs arn:aws-cn:autoscaling:cn-north-1:*:autoScalingGroup:*:autoScalingGroupName/web]
[sns:GetTopicAttributes sns:Publish] [arn:aws:sns:us-west-2:123456789012:pages]`)
	wantStatements(t, policies[scalingRole], `
[application-autoscaling:DescribeScalableTargets ecs:DescribeTaskDefinition] [*] map[StringEquals:map[aws:RequestedRegion:us-east-2]]
[ecs:DescribeServices ecs:UpdateService] [arn:aws:ecs:us-east-2:123456789012:service/shop/api]
[ecs:DescribeTasks] [arn:aws:ecs:us-east-2:123456789012:task/shop/*]
[ecs:ListTasks] [*] map[ArnLike:map[ecs:cluster:arn:aws:ecs:us-east-2:123456789012:cluster/shop]]
[application-autoscaling:RegisterScalableTarget] [arn:aws:application-autoscaling:us-east-2:123456789012:scalable-target/*] map[StringEquals:map[application-autoscaling:service-namespace:ecs]]
[autoscaling:DescribeAutoScalingGroups autoscaling:DescribeScalingActivities] [*] map[StringEquals:map[aws:RequestedRegion:us-east-2]]
[autoscaling:UpdateAutoScalingGroup] [arn:aws:autoscaling:us-east-2:123456789012:autoScalingGroup:*:autoScalingGroupName/jobs arn:aws:autoscaling:us-east-2:123456789012:autoScalingGroup:*:autoScalingGroupName/web]`)
}

func TestAgentsGetOnlyTheirRepositories(t *testing.T) {
	policies := Policies(scaledEstate(t), Agents)
	wantStatements(t, policies[""], `
[s3:ListBucket s3:ListBucketVersions] [arn:aws:s3:::vault]
[s3:DeleteObject s3:DeleteObjectVersion s3:GetObject s3:GetObjectVersion s3:PutObject s3:GetObjectRetention s3:PutObjectRetention] [arn:aws:s3:::vault/pg/*]`)
	if len(policies) != 1 {
		t.Errorf("got %v", policies)
	}
}
