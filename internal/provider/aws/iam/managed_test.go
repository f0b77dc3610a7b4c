package iam

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/config"
)

func TestServersMayDeleteOnlyTaggedCopiesAndFenceOnlyNamedGroups(t *testing.T) {
	file, err := os.ReadFile("../../../../examples/managed.yaml")
	if err != nil {
		t.Fatal(err)
	}
	topology, err := config.Parse("managed.yaml", file)
	if err != nil {
		t.Fatal(err)
	}
	on := map[string][]string{}
	for _, statement := range Policies(topology, Servers)[""].Statement {
		for _, action := range statement.Action {
			on[action] = append(on[action], statement.Resource...)
			other := func(resource string) bool { return !strings.HasSuffix(resource, ":failoverd-test-*") }
			if strings.HasPrefix(action, "rds:Delete") && (statement.Condition == nil || slices.ContainsFunc(statement.Resource, other)) {
				t.Errorf("too much may be deleted: %+v", statement)
			}
		}
	}
	for action, resource := range map[string]string{
		"ec2:RevokeSecurityGroupIngress": "arn:aws:ec2:us-west-2:*:security-group/sg-0bbbbbbbbbbbbbbbb",
		"rds:PromoteReadReplica":         "arn:aws:rds:us-west-2:*:db:ledger-replica",
		"rds:FailoverGlobalCluster":      "arn:aws:rds::*:global-cluster:catalog",
		"rds:DeleteDBCluster":            "arn:aws:rds:us-east-1:*:cluster:failoverd-test-*",
	} {
		if !slices.Contains(on[action], resource) || slices.Contains(on[action], "*") {
			t.Errorf("%s is allowed on %v, want %s", action, on[action], resource)
		}
	}
}
