package iam

import (
	"fmt"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
)

func TestRoute53IsAllowedOnlyWhatTheZoneUses(t *testing.T) {
	const usual = "{Allow [route53:ChangeResourceRecordSets route53:ListResourceRecordSets] [arn:aws:route53:::hostedzone/Z1] map[]} " +
		"{Allow [route53:GetChange] [arn:aws:route53:::change/*] map[]} {Allow [route53:GetHostedZone] [arn:aws:route53:::hostedzone/Z1] map[]}"
	records := []model.DNSRecord{{Name: "db.example.com"}}
	topology := model.Topology{
		Zones: map[model.DomainName]model.Zone{"example.com": {Provider: model.ProviderRoute53, ZoneID: "Z1"},
			"example.org": {Provider: model.ProviderBuiltin}},
		Services: map[model.ServiceName]model.Service{"orders": {Records: records}},
	}
	allows := func(want string) {
		t.Helper()
		if got := fmt.Sprint(Policies(topology, Servers)[""].Statement); got != "["+want+"]" {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	allows(usual)
	records[0].HealthChecks = map[model.RegionName]model.Address{"a": "192.0.2.1:7480"}
	allows(usual + " {Allow [route53:CreateHealthCheck route53:ListHealthChecks] [*] map[]}" +
		" {Allow [route53:DeleteHealthCheck route53:GetHealthCheck] [arn:aws:route53:::healthcheck/*] map[]}")
}
