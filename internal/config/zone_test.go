package config

import (
	"strings"
	"testing"
)

func TestZonesAndRecordsAreHeldToTheirProviders(t *testing.T) {
	const (
		rfc2136  = `provider: rfc2136, server: "127.0.0.1:5300", tsig: {name: failoverd, secret_file: tsig.secret}`
		route53  = "provider: route53"
		primary  = "name: db.dr.example.com, target: primary"
		balanced = "name: dr.example.com, targets: {sao-paulo: a.example.net, fortaleza: b.example.net}"
		checks   = `, health_checks: {sao-paulo: "192.0.2.1:7480", fortaleza: "192.0.2.2:7480"}`
	)
	for _, test := range []struct{ zone, record, want string }{
		{rfc2136, primary + ", take_over: true", ""},
		{"provider: command, run: dns", primary, ""},
		{route53, balanced + ", alias: {sao-paulo: ZA, fortaleza: ZB}" + checks, ""},
		{route53 + ", zone_id: Z1", primary + checks, ""},
		{"provider: rfc2136, server: \"127.0.0.1:53\"", primary, `lacks the required key "tsig"`},
		{strings.Replace(rfc2136, "secret_file", "secret_env: S, secret_file", 1), primary, `has both "secret_file" and "secret_env"`},
		{route53 + ", run: dns", primary, "run is set, but the route53 provider does not use it"},
		{route53 + ", zone_id: /hostedzone/Z1", primary, "expected the id of a hosted zone"},
		{"provider: builtin", primary + checks, "health_checks is set, but the zone's builtin provider does not use it"},
		{rfc2136, primary + ", weights: {sao-paulo: 1}", "weights is set, but the zone's rfc2136 provider does not use it"},
		{route53, balanced, "at the apex of the zone"},
		{route53, balanced + ", alias: {sao-paulo: ZA}", "expected the hosted zone of each target"},
		{route53, primary + ", alias: {sao-paulo: ZA}", "expected it only with targets"},
		{route53, primary + `, health_checks: {sao-paulo: "192.0.2.1:7480"}`, "expected an address for each of fortaleza and sao-paulo"},
	} {
		text := example(t, "provider: builtin", test.zone, "name: db.dr.example.com, ttl: 5s, target: primary",
			test.record, `dns: "127.0.2.1:5353"`, `health: "127.0.2.1:7480"`)
		if _, err := Parse("f.yaml", []byte(text)); (err == nil) != (test.want == "") ||
			(err != nil && !strings.Contains(err.Error(), test.want)) {
			t.Errorf("{%s} with {%s}: got %v, want %q", test.zone, test.record, err, test.want)
		}
	}
}
