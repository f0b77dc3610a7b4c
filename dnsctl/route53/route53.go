// Package route53 publishes records in a hosted zone of Amazon Route 53.
//
// A batch is atomic, and a DELETE must repeat every value, so a DELETE and a
// CREATE are a compare-and-swap. An UPSERT is not, and is never used.
package route53

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/aws/smithy-go"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/dnsctl/owned"
)

// pageSize is small because a list goes on past the name that is asked for.
const pageSize = 20

// Options say where a zone is.
type Options struct {
	Zone, Cluster string
	// ZoneID, if empty, is that of the one hosted zone with the name.
	ZoneID string
	// Config is asked for each operation. Its calls should have a deadline and no retries.
	Config func(context.Context) (aws.Config, error)
}

// New returns the provider of a zone.
func New(options Options) dnsctl.Remote {
	return owned.New(&store{Options: options}, options.Zone, options.Cluster)
}

type store struct {
	Options
	foundID atomic.Pointer[string]
}

// session is the means of one operation.
type session struct {
	*sdk.Client
	zoneID  *string
	cluster string
}

func (s *store) open(ctx context.Context) (session, error) {
	cfg, err := s.Config(ctx)
	if err != nil {
		return session{}, err
	}
	opened := session{sdk.NewFromConfig(cfg), s.foundID.Load(), s.Cluster}
	if s.ZoneID != "" {
		opened.zoneID = new(s.ZoneID)
	} else if opened.zoneID == nil {
		opened.zoneID, err = opened.findZone(ctx, owned.Host(s.Zone))
		s.foundID.Store(opened.zoneID)
	}
	return opened, err
}

// findZone needs one page: the list begins at the name, and a second zone of that name is one too many.
func (s session) findZone(ctx context.Context, name string) (*string, error) {
	page, err := s.ListHostedZonesByName(ctx, &sdk.ListHostedZonesByNameInput{DNSName: &name, MaxItems: new(int32(2))})
	if err != nil {
		return nil, explain(err)
	}
	zones := slices.DeleteFunc(page.HostedZones, func(z types.HostedZone) bool { return owned.Host(aws.ToString(z.Name)) != name })
	switch len(zones) {
	case 0:
		return nil, fmt.Errorf("the account has no hosted zone named %s", name)
	case 1:
		return new(strings.TrimPrefix(aws.ToString(zones[0].Id), "/hostedzone/")), nil
	}
	return nil, fmt.Errorf("the account has several hosted zones named %s; set zone_id", name)
}

func (*store) Routes() bool { return true }

func (s *store) Read(ctx context.Context, name string, kinds ...owned.Type) (sets []owned.Set, _ error) {
	client, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	from := &sdk.ListResourceRecordSetsInput{HostedZoneId: client.zoneID, StartRecordName: &name, MaxItems: new(int32(pageSize))}
	for {
		page, err := client.ListResourceRecordSets(ctx, from)
		if err != nil {
			return nil, explain(err)
		}
		for _, stored := range page.ResourceRecordSets {
			if owned.Host(aws.ToString(stored.Name)) != name || !slices.Contains(kinds, owned.Type(stored.Type)) {
				continue
			}
			set := decode(stored)
			if err := client.describeCheck(ctx, &set, stored.HealthCheckId); err != nil {
				return nil, err
			}
			sets = append(sets, set)
		}
		if !page.IsTruncated || owned.Host(aws.ToString(page.NextRecordName)) != name {
			return sets, nil
		}
		from.StartRecordType, from.StartRecordIdentifier = page.NextRecordType, page.NextRecordIdentifier
	}
}

func (s *store) Swap(ctx context.Context, remove, add []owned.Set) (string, error) {
	client, err := s.open(ctx)
	if err != nil {
		return "", err
	}
	var changes []types.Change
	checks := checksOf(remove)
	for _, set := range remove {
		stored, wasRead := set.Stored.(types.ResourceRecordSet)
		if !wasRead {
			stored = encode(set)
		}
		changes = append(changes, types.Change{Action: types.ChangeActionDelete, ResourceRecordSet: &stored})
	}
	for _, set := range add {
		stored := encode(set)
		if set.Check != "" {
			if stored.HealthCheckId, err = client.ensureCheck(ctx, checks, set); err != nil {
				return "", err
			}
		}
		changes = append(changes, types.Change{Action: types.ChangeActionCreate, ResourceRecordSet: &stored})
	}
	reply, err := client.ChangeResourceRecordSets(ctx, &sdk.ChangeResourceRecordSetsInput{
		HostedZoneId: client.zoneID, ChangeBatch: &types.ChangeBatch{Comment: new("failoverd " + s.Cluster), Changes: changes},
	})
	if err != nil {
		return "", explain(err)
	}
	client.dropChecks(ctx, checks, add)
	if reply.ChangeInfo == nil || reply.ChangeInfo.Status == types.ChangeStatusInsync {
		return "", nil
	}
	return aws.ToString(reply.ChangeInfo.Id), nil
}

func (s *store) Settled(ctx context.Context, ticket string) (bool, error) {
	client, err := s.open(ctx)
	if err != nil {
		return false, err
	}
	reply, err := client.GetChange(ctx, &sdk.GetChangeInput{Id: &ticket})
	if _, forgotten := errors.AsType[*types.NoSuchChange](err); forgotten {
		return true, nil
	} else if err != nil {
		return false, explain(err)
	}
	return reply.ChangeInfo != nil && reply.ChangeInfo.Status == types.ChangeStatusInsync, nil
}

// NameServers returns none for a private zone. Nor does it for an imitation of
// Route 53, which names servers that do not have its records.
func (s *store) NameServers(ctx context.Context) ([]string, error) {
	client, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	if endpoint := client.Options().BaseEndpoint; endpoint != nil && !strings.Contains(*endpoint, ".amazonaws.com") {
		return nil, nil
	}
	return client.delegation(ctx)
}

func (s session) delegation(ctx context.Context) (addresses []string, _ error) {
	reply, err := s.GetHostedZone(ctx, &sdk.GetHostedZoneInput{Id: s.zoneID})
	if err != nil || reply.DelegationSet == nil {
		return nil, explain(err)
	}
	for _, host := range reply.DelegationSet.NameServers {
		addresses = append(addresses, net.JoinHostPort(owned.Host(host), "53"))
	}
	return addresses, nil
}

// answer is an error from Route 53 without its request's id, so that the same trouble reads the same.
type answer struct {
	text  string
	cause error
}

func (a answer) Error() string { return a.text }
func (a answer) Unwrap() error { return a.cause }

func explain(err error) error {
	refusal, answered := errors.AsType[smithy.APIError](err)
	operation, named := errors.AsType[*smithy.OperationError](err)
	if !answered || !named {
		return err
	}
	message := refusal.ErrorMessage()
	if batch, invalid := errors.AsType[*types.InvalidChangeBatch](err); invalid && len(batch.Messages) > 0 {
		message = strings.Join(batch.Messages, "; ")
	}
	return answer{fmt.Sprintf("Route 53 answered %s with %s: %s", operation.Operation(), refusal.ErrorCode(), message), err}
}
