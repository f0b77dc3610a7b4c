package cloudtest

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
)

// Machine is an EC2 instance.
type Machine struct {
	Region, State string
	// Stuck keeps it in "stopping".
	Stuck  bool
	OnStop func()
}

// Group is a security group. It also has one outbound rule, which cannot be revoked as an inbound one.
type Group struct {
	Region string
	// Inbound has the source of each rule, which is for port 5432.
	Inbound []string
	OnEmpty func()
}

func (c *Cloud) ec2(region, action string, form url.Values) (string, *refusal) {
	switch action {
	case "StopInstances", "DescribeInstances":
		id := form.Get("InstanceId.1")
		machine := c.Machines[id]
		if machine == nil || machine.Region != region {
			return "", refuse("InvalidInstanceID.NotFound")
		} else if action == "StopInstances" {
			return "", c.stop(machine, form)
		}
		return tag("reservationSet", tag("item", tag("instancesSet", tag("item", tag("instanceId", id), tag("instanceState", tag("name", machine.State)))))), nil
	case "DescribeSecurityGroupRules":
		return c.rules(region, form), nil
	case "DescribeSecurityGroups", "RevokeSecurityGroupIngress":
		id := form.Get("GroupId.1") + form.Get("GroupId")
		group := c.Groups[id]
		if group == nil || group.Region != region {
			return "", refuse("InvalidGroup.NotFound")
		} else if action == "RevokeSecurityGroupIngress" {
			return tag("return", "true"), c.revoke(group, form)
		}
		permissions := ""
		for _, source := range group.Inbound {
			permissions += tag("item", tag("ipProtocol", "tcp"), tag("ipRanges", tag("item", tag("cidrIp", source))))
		}
		return tag("securityGroupInfo", tag("item", tag("groupId", id), tag("ipPermissions", permissions), tag("ipPermissionsEgress", tag("item", tag("ipProtocol", "-1"))))), nil
	}
	return "", refuse("InvalidAction")
}

func (c *Cloud) stop(machine *Machine, form url.Values) *refusal {
	switch {
	case form.Get("DryRun") == "true":
		return &refusal{412, "DryRunOperation"}
	case machine.State == "terminated", machine.State == "pending":
		return refuse("IncorrectInstanceState")
	case machine.State == "running":
		if machine.State = "stopping"; !machine.Stuck {
			c.stages(func() {}, func() { call(machine.OnStop); machine.State = "stopped" })
		}
	}
	return nil
}

func ruleID(source string) string { return fmt.Sprintf("sgr-%x", source) }

// rules gives one rule a page. As at AWS, a filter that matches nothing is no error.
func (c *Cloud) rules(region string, form url.Values) string {
	id := form.Get("Filter.1.Value.1")
	group := c.Groups[id]
	if group == nil || group.Region != region {
		return ""
	}
	all := []string{tag("securityGroupRuleId", "sgr-0") + tag("isEgress", "true")}
	for _, source := range group.Inbound {
		all = append(all, tag("securityGroupRuleId", ruleID(source))+tag("isEgress", "false")+tag("ipProtocol", "tcp")+tag("fromPort", "5432")+tag("toPort", "5432")+tag("cidrIpv4", source))
	}
	page, _ := strconv.Atoi(form.Get("NextToken"))
	if page >= len(all) {
		return ""
	}
	return tag("securityGroupRuleSet", tag("item", tag("groupId", id), all[page])) + tag("nextToken", strconv.Itoa(page+1))
}

// revoke leaves the rules in descriptions for a while.
func (c *Cloud) revoke(group *Group, form url.Values) *refusal {
	ids := list(form, "SecurityGroupRuleId.%d")
	for _, id := range ids {
		if !slices.ContainsFunc(group.Inbound, func(source string) bool { return ruleID(source) == id }) {
			return refuse("InvalidSecurityGroupRuleId.NotFound")
		}
	}
	if form.Get("DryRun") == "true" {
		return &refusal{412, "DryRunOperation"}
	}
	c.stages(func() {
		if group.Inbound = slices.DeleteFunc(group.Inbound, func(source string) bool { return slices.Contains(ids, ruleID(source)) }); len(group.Inbound) == 0 {
			call(group.OnEmpty)
		}
	})
	return nil
}
