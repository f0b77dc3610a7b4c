package iam

import (
	"fmt"
	"testing"

	"github.com/failoverd/failoverd/internal/config"
)

func TestRoute53IsAllowedOnlyWhatTheZoneUses(t *testing.T) {
	const usual = "{Allow [route53:ChangeResourceRecordSets route53:ListResourceRecordSets] [arn:aws:route53:::hostedzone/Z1] map[]} " +
		"{Allow [route53:GetChange] [arn:aws:route53:::change/*] map[]} {Allow [route53:GetHostedZone] [arn:aws:route53:::hostedzone/Z1] map[]}"
	records := []config.Record{{Name: "db.example.com"}}
	topology := config.Topology{
		Zones:    map[config.DomainName]config.Zone{"example.com": {Provider: config.ProviderRoute53, ZoneID: "Z1"}, "example.org": {Provider: config.ProviderBuiltin}},
		Services: map[config.ServiceName]config.Service{"orders": {Records: records}},
	}
	allows := func(want string) {
		t.Helper()
		if got := fmt.Sprint(Policies(topology, Servers)[""].Statement); got != "["+want+"]" {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	allows(usual)
	records[0].HealthChecks = map[config.RegionName]config.Address{"a": "192.0.2.1:7480"}
	allows(usual + " {Allow [route53:CreateHealthCheck route53:ListHealthChecks] [*] map[]}" +
		" {Allow [route53:DeleteHealthCheck route53:GetHealthCheck] [arn:aws:route53:::healthcheck/*] map[]}")
}
