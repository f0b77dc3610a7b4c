package authoritative

import (
	"strings"
	"testing"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/internal/testkit/providertest"
)

func TestConformance(t *testing.T) {
	server := serve(t)
	server.SetZones([]string{providertest.Zone}, nil)
	server.SetCurrent(true)
	for _, service := range providertest.Services() {
		server.SetTrusted(service, true)
	}
	providertest.Run(t, providertest.Subject{Provider: server, Server: server.Addr(), Weights: true})
}

func TestZonesOfOtherProvidersAreRefused(t *testing.T) {
	server := serve(t)
	server.SetCurrent(true)
	answers := func(name, want string) {
		t.Helper()
		if _, err := dnsctl.Lookup(t.Context(), server.Addr(), name); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
	server.SetOtherZones([]string{"example.com", "corp.dr.example.com"})
	answers("db.example.com", "REFUSED")
	server.SetZones([]string{"dr.example.com"}, nil)
	answers("db.corp.dr.example.com", "REFUSED")
	answers("db.dr.example.com", "NXDOMAIN")
}
