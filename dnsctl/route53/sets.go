package route53

import (
	"net/netip"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/failoverd/failoverd/dnsctl/owned"
)

// encode leaves out the health check.
func encode(set owned.Set) types.ResourceRecordSet {
	stored := types.ResourceRecordSet{Name: new(set.Name + "."), Type: types.RRType(set.Type),
		Failover: types.ResourceRecordSetFailover(set.Role)}
	if set.Branch != "" {
		stored.SetIdentifier = &set.Branch
	}
	if set.Weight > 0 {
		stored.Weight = new(int64(set.Weight))
	}
	if set.AliasZone != "" {
		// Route 53 asks that of an alias in a failover pair. Elsewhere it would overrule failoverd.
		stored.AliasTarget = &types.AliasTarget{DNSName: new(set.Values[0] + "."),
			HostedZoneId: &set.AliasZone, EvaluateTargetHealth: set.Role != ""}
		return stored
	}
	stored.TTL = new(int64(set.TTL))
	for _, data := range set.Data() {
		stored.ResourceRecords = append(stored.ResourceRecords, types.ResourceRecord{Value: &data})
	}
	return stored
}

// decode leaves out the health check.
func decode(stored types.ResourceRecordSet) owned.Set {
	set := owned.Set{Name: owned.Host(aws.ToString(stored.Name)), Type: owned.Type(stored.Type),
		TTL: uint32(aws.ToInt64(stored.TTL)), Stored: stored}
	set.Branch, set.Weight, set.Role = aws.ToString(stored.SetIdentifier), int(aws.ToInt64(stored.Weight)), owned.Role(stored.Failover)
	if alias := stored.AliasTarget; alias != nil {
		set.Values, set.AliasZone = []string{owned.Host(aws.ToString(alias.DNSName))}, aws.ToString(alias.HostedZoneId)
		if alias.EvaluateTargetHealth != (set.Role != "") {
			set.Foreign = "and EvaluateTargetHealth changed"
		}
	}
	for _, record := range stored.ResourceRecords {
		value := aws.ToString(record.Value)
		switch address, err := netip.ParseAddr(value); {
		case set.Type == owned.TXT:
			value = strings.TrimSuffix(strings.TrimPrefix(value, `"`), `"`)
		case err == nil:
			value = address.String()
		default:
			value = owned.Host(value)
		}
		set.Values = append(set.Values, value)
	}
	return set
}
