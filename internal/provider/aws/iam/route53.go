package iam

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

func hostedZones(t model.Topology) (all []need) {
	for _, name := range slices.Sorted(maps.Keys(t.Zones)) {
		zone := t.Zones[name]
		if zone.Provider != model.ProviderRoute53 {
			continue
		}
		// Route 53's ARNs have no region and no account.
		allow := func(resource string, actions ...string) {
			if resource != "*" {
				resource = fmt.Sprintf("arn:%s:route53:::%s", partition(zone.AWS), resource)
			}
			all = append(all, need{access: zone.AWS, actions: actions, resources: []string{resource}})
		}
		hosted := "hostedzone/" + cmp.Or(string(zone.ZoneID), "*")
		allow(hosted, "route53:ChangeResourceRecordSets", "route53:ListResourceRecordSets")
		allow("change/*", "route53:GetChange")
		if len(zone.NameServers) == 0 {
			allow(hosted, "route53:GetHostedZone")
		}
		if zone.ZoneID == "" {
			allow("*", "route53:ListHostedZonesByName")
		}
		for _, service := range t.ServiceNames() {
			if slices.ContainsFunc(t.RecordsIn(name, service), func(r model.DNSRecord) bool { return len(r.HealthChecks) > 0 }) {
				allow("*", "route53:CreateHealthCheck", "route53:ListHealthChecks")
				allow("healthcheck/*", "route53:DeleteHealthCheck", "route53:GetHealthCheck")
			}
		}
	}
	return all
}
