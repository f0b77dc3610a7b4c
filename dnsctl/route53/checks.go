package route53

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/failoverd/failoverd/dnsctl/owned"
)

// The shortest interval that Route 53 has, in seconds, and a threshold that outlasts an election.
const checkInterval, checkThreshold = 10, 2

// check identifies a health check. Each record has its own, so that it can take them along when it goes.
type check struct{ name, url string }

// checksOf returns the ids of failoverd's health checks in sets that were read.
func checksOf(sets []owned.Set) map[check]*string {
	ids := map[check]*string{}
	for _, set := range sets {
		if stored, wasRead := set.Stored.(types.ResourceRecordSet); wasRead && set.Check != "" {
			ids[check{set.Name, set.Check}] = stored.HealthCheckId
		}
	}
	return ids
}

// mark begins the caller reference of the health checks that the cluster makes for a name.
func (s session) mark(name string) string {
	return fmt.Sprintf("failoverd-%.8x-", sha256.Sum256([]byte(s.cluster+" "+*s.zoneID+" "+name)))
}

// urlOf returns what a health check reads, if it is the name's own and as failoverd made it.
func (s session) urlOf(found *types.HealthCheck, name string) string {
	if found == nil || found.HealthCheckConfig == nil || !strings.HasPrefix(aws.ToString(found.CallerReference), s.mark(name)) {
		return ""
	}
	c := found.HealthCheckConfig
	if c.Type != types.HealthCheckTypeHttp || aws.ToBool(c.Disabled) || aws.ToBool(c.Inverted) {
		return ""
	}
	host := aws.ToString(c.FullyQualifiedDomainName)
	if address, err := netip.ParseAddr(aws.ToString(c.IPAddress)); err == nil {
		host = address.String()
	}
	return "http://" + net.JoinHostPort(host, strconv.Itoa(int(aws.ToInt32(c.Port)))) + aws.ToString(c.ResourcePath)
}

func (s session) describeCheck(ctx context.Context, set *owned.Set, id *string) error {
	if id == nil {
		return nil
	}
	reply, err := s.GetHealthCheck(ctx, &sdk.GetHealthCheckInput{HealthCheckId: id})
	if _, gone := errors.AsType[*types.NoSuchHealthCheck](err); err != nil && !gone {
		return explain(err)
	} else if !gone {
		set.Check = s.urlOf(reply.HealthCheck, set.Name)
	}
	if set.Check == "" {
		set.Foreign = fmt.Sprintf("and the health check %s, which is gone, changed or somebody else's", *id)
	}
	return nil
}

// ensureCheck returns the id of a set's health check: a known one, one from an attempt that got no further, or a new one.
func (s session) ensureCheck(ctx context.Context, known map[check]*string, set owned.Set) (*string, error) {
	if id := known[check{set.Name, set.Check}]; id != nil {
		return id, nil
	}
	for pages := sdk.NewListHealthChecksPaginator(s, &sdk.ListHealthChecksInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(err)
		}
		for _, found := range page.HealthChecks {
			if s.urlOf(&found, set.Name) == set.Check {
				return found.Id, nil
			}
		}
	}
	config, err := checkConfig(set.Check)
	if err != nil {
		return nil, err
	}
	// The reference of a deleted check cannot be used again for days.
	reply, err := s.CreateHealthCheck(ctx, &sdk.CreateHealthCheckInput{CallerReference: new(s.mark(set.Name) + rand.Text()),
		HealthCheckConfig: config})
	if err != nil {
		return nil, explain(err)
	} else if reply.HealthCheck == nil {
		return nil, errors.New("the reply to CreateHealthCheck has no health check")
	}
	return reply.HealthCheck.Id, nil
}

func checkConfig(address string) (*types.HealthCheckConfig, error) {
	target, err := url.Parse(address)
	var port uint64
	if err == nil {
		port, err = strconv.ParseUint(target.Port(), 10, 16)
	}
	if err != nil || target.Scheme != "http" {
		return nil, fmt.Errorf("a health check reads %q; expected http://HOST:PORT/PATH", address)
	}
	config := &types.HealthCheckConfig{
		Type: types.HealthCheckTypeHttp, Port: new(int32(port)), ResourcePath: &target.Path,
		RequestInterval: new(int32(checkInterval)), FailureThreshold: new(int32(checkThreshold)),
	}
	if _, err := netip.ParseAddr(target.Hostname()); err == nil {
		config.IPAddress = new(target.Hostname())
	} else {
		config.FullyQualifiedDomainName = new(target.Hostname())
	}
	return config, nil
}

// dropChecks deletes the health checks that a change has left unused. One that stays does no harm to any answer.
func (s session) dropChecks(ctx context.Context, removed map[check]*string, added []owned.Set) {
	for old, id := range removed {
		if !slices.ContainsFunc(added, func(set owned.Set) bool { return old == check{set.Name, set.Check} }) {
			_, _ = s.DeleteHealthCheck(ctx, &sdk.DeleteHealthCheckInput{HealthCheckId: id})
		}
	}
}
