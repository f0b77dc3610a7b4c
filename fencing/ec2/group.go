package ec2

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
)

// SecurityGroup returns a fencer that revokes every inbound rule of a group.
//
// That refuses new connections only. EC2 lets those that it tracks go on for as long as
// they are in use, so this stops a primary's writes only if no connection outlives
// lifetime. The fencer waits for that long, and confirms if the group is still empty.
func SecurityGroup(config Config, id string, lifetime time.Duration) fencing.Fencer {
	return group{config, id, lifetime}
}

type group struct {
	Config
	id       string
	lifetime time.Duration
}

type rule struct {
	ID       string `xml:"securityGroupRuleId"`
	GroupID  string `xml:"groupId"`
	Egress   bool   `xml:"isEgress"`
	Protocol string `xml:"ipProtocol"`
	From     int    `xml:"fromPort"`
	To       int    `xml:"toPort"`
	IPv4     string `xml:"cidrIpv4"`
	IPv6     string `xml:"cidrIpv6"`
	Prefixes string `xml:"prefixListId"`
	Group    string `xml:"referencedGroupInfo>groupId"`
}

func (r rule) String() string {
	return fmt.Sprintf("%s %d-%d from %s", r.Protocol, r.From, r.To, cmp.Or(r.IPv4, r.IPv6, r.Prefixes, r.Group))
}

func (g group) revocation(rules []rule) url.Values {
	form := url.Values{"GroupId": {g.id}}
	for i, r := range rules {
		form.Set(fmt.Sprint("SecurityGroupRuleId.", i+1), r.ID)
	}
	return form
}

func (g group) Check(ctx context.Context) error {
	if _, err := g.admits(ctx); err != nil {
		return err
	}
	rules, err := g.inbound(ctx)
	if err != nil || len(rules) == 0 {
		return err
	}
	return g.dryRun(ctx, "RevokeSecurityGroupIngress", g.revocation(rules))
}

func (g group) Fence(ctx context.Context, order fencing.Order) (string, error) {
	// It revokes at each look, since a rule that was just added may not have been listed.
	err := await(ctx, func() (string, error) {
		if err := g.revoke(ctx, order); err != nil {
			return "", err
		}
		return g.admits(ctx)
	})
	if err != nil {
		return "", err
	}
	if g.lifetime == 0 {
		return fmt.Sprintf("the group %s admits no new connection; those that are open go on", g.id), nil
	}
	for ends := time.Now().Add(g.lifetime); time.Now().Before(ends); {
		if !watch.Sleep(ctx, min(time.Until(ends), lastPoll), nil) {
			return "", fmt.Errorf("connections through %s may still be open: %w", g.id, ctx.Err())
		}
		if err := await(ctx, func() (string, error) {
			open, err := g.admits(ctx)
			if open != "" {
				err = fmt.Errorf("somebody has given the group %s an inbound rule again", g.id)
			}
			return "", err
		}); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("the group %s has admitted no connection for %s, which none is said to outlive", g.id, g.lifetime), nil
}

func (g group) revoke(ctx context.Context, order fencing.Order) error {
	rules, err := g.inbound(ctx)
	if err != nil || len(rules) == 0 {
		return err
	}
	words := make([]string, len(rules))
	for i, r := range rules {
		words[i] = r.String()
	}
	if err := order.Announce(ctx, fmt.Sprintf("give the group %s its inbound rules back: %s", g.id, strings.Join(words, ", "))); err != nil {
		return err
	}
	// A list may still have rules that an earlier call revoked.
	if err := g.call(ctx, "RevokeSecurityGroupIngress", g.revocation(rules), nil); awsconf.Code(err) != "InvalidSecurityGroupRuleId.NotFound" {
		return err
	}
	return nil
}

func (g group) inbound(ctx context.Context) (rules []rule, err error) {
	for form := (url.Values{"Filter.1.Name": {"group-id"}, "Filter.1.Value.1": {g.id}, "MaxResults": {"1000"}}); ; {
		var reply struct {
			Rules []rule `xml:"securityGroupRuleSet>item"`
			Next  string `xml:"nextToken"`
		}
		if err := g.call(ctx, "DescribeSecurityGroupRules", form, &reply); err != nil {
			return nil, err
		}
		for _, r := range reply.Rules {
			if !r.Egress && r.GroupID == g.id {
				rules = append(rules, r)
			}
		}
		if reply.Next == "" || reply.Next == form.Get("NextToken") {
			return rules, nil
		}
		form.Set("NextToken", reply.Next)
	}
}

// admits says that the group has inbound rules, or nothing. It asks for the group
// itself, since the list of rules is also empty for one that does not exist.
func (g group) admits(ctx context.Context) (string, error) {
	var reply struct {
		Groups []struct {
			ID      string     `xml:"groupId"`
			Inbound []struct{} `xml:"ipPermissions>item"`
		} `xml:"securityGroupInfo>item"`
	}
	switch err := g.call(ctx, "DescribeSecurityGroups", url.Values{"GroupId.1": {g.id}}, &reply); {
	case err != nil:
		return "", err
	case len(reply.Groups) != 1 || reply.Groups[0].ID != g.id:
		return "", fmt.Errorf("EC2 does not list the group %s", g.id)
	case len(reply.Groups[0].Inbound) > 0:
		return fmt.Sprintf("the group %s still has inbound rules", g.id), nil
	}
	return "", nil
}
