// Package iam works out the least IAM policies that a topology needs.
package iam

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Policy is a policy document.
type Policy struct {
	Version   string
	Statement []Statement
}

// Statement allows actions on resources.
type Statement struct {
	Effect    string
	Action    []string
	Resource  []string
	Condition Condition `json:",omitempty"`
}

// Condition has, for each operator, the value of each key.
type Condition map[string]map[string]string

// Holder is the kind of member that makes calls.
type Holder string

// The holders. Agents reach only repositories.
const (
	Servers Holder = "servers"
	Agents  Holder = "agents"
)

// need is what one part of the topology does through some access.
type need struct {
	access    model.AWS
	actions   []string
	resources []string
	condition Condition
}

// needs has one function for each adapter.
var needs = map[Holder][]func(model.Topology) []need{
	Agents: {repositories},
	Servers: {
		hostedZones,
		fencers,
		managedDatabases,
		workloads,
		topics,
	},
}

// Policies returns, by role, what a holder must be allowed. The empty role is
// the holder's own identity, which must also be allowed to assume the others.
func Policies(topology model.Topology, holders ...Holder) map[string]Policy {
	policies := map[string]Policy{}
	var adapters []func(model.Topology) []need
	for _, holder := range holders {
		adapters = append(adapters, needs[holder]...)
	}
	for _, adapter := range adapters {
		for _, n := range adapter(topology) {
			if role := n.access.RoleARN; role != "" {
				policies[""] = policies[""].with(Statement{"Allow", []string{"sts:AssumeRole"}, []string{role}, nil})
			}
			policies[n.access.RoleARN] = policies[n.access.RoleARN].with(Statement{"Allow", n.actions, n.resources, n.condition})
		}
	}
	return policies
}

// with adds a statement, or its resources to one that has the same actions.
func (p Policy) with(next Statement) Policy {
	p.Version = "2012-10-17"
	at := slices.IndexFunc(p.Statement, func(s Statement) bool {
		return slices.Equal(s.Action, next.Action) && reflect.DeepEqual(s.Condition, next.Condition)
	})
	if at < 0 {
		p.Statement = append(p.Statement, next)
		return p
	}
	p.Statement[at].Resource = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Statement[at].Resource, next.Resource))))
	return p
}

// partition is the first part of the ARNs of a region.
func partition(access model.AWS) string {
	switch {
	case strings.HasPrefix(access.Region, "cn-"):
		return "aws-cn"
	case strings.HasPrefix(access.Region, "us-gov-"):
		return "aws-us-gov"
	}
	return "aws"
}

// arn names a resource in the access's region. The account is the role's, or else any.
func arn(access model.AWS, service, resource string) string {
	account := "*"
	if parts := strings.Split(access.RoleARN, ":"); len(parts) > 4 {
		account = parts[4]
	}
	return fmt.Sprintf("arn:%s:%s:%s:%s:%s", partition(access), service, cmp.Or(access.Region, "*"), account, resource)
}

func repositories(t model.Topology) (all []need) {
	for _, name := range slices.Sorted(maps.Keys(t.Repositories)) {
		s3 := t.Repositories[name].S3
		if s3.Bucket == "" {
			continue
		}
		access := model.AWS{Region: s3.Region, RoleARN: s3.RoleARN}
		bucket := fmt.Sprintf("arn:%s:s3:::%s", partition(access), s3.Bucket)
		actions := []string{"s3:DeleteObject", "s3:DeleteObjectVersion", "s3:GetObject", "s3:GetObjectVersion", "s3:PutObject"}
		if s3.ObjectLock.Mode != "" {
			actions = append(actions, "s3:GetObjectRetention", "s3:PutObjectRetention")
		}
		// With a condition on the prefix, a missing object would be answered with 403, and not 404.
		all = append(all, need{access, []string{"s3:ListBucket", "s3:ListBucketVersions"}, []string{bucket}, nil},
			need{access, actions, []string{path.Join(bucket, s3.Prefix, "*")}, nil})
	}
	return all
}

func topics(t model.Topology) (all []need) {
	for _, name := range t.ChannelNames() {
		if channel := t.Notifications[name]; channel.Driver == model.ChannelSNS {
			all = append(all, need{channel.AWS, []string{"sns:GetTopicAttributes", "sns:Publish"}, []string{channel.TopicARN}, nil})
		}
	}
	return all
}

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
