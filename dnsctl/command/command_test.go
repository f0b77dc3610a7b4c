package command

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/internal/testkit/dnstest"
	"github.com/failoverd/failoverd/internal/testkit/providertest"
)

func provider(dir, run string) dnsctl.Remote {
	return New(Options{Zone: providertest.Zone, Cluster: providertest.Cluster, Dir: dir, Run: run})
}

func TestConformanceOfTheExampleHook(t *testing.T) {
	bind := dnstest.StartBIND(t, dnstest.Loopback(t), providertest.Zone, "")
	t.Setenv("DNS_SERVER", bind.Address.Addr().String())
	t.Setenv("DNS_PORT", strconv.Itoa(int(bind.Address.Port())))
	t.Setenv("DNS_KEY_FILE", bind.KeyFile)
	providertest.Run(t, providertest.Subject{Provider: provider("../../examples/hooks", "dns-nsupdate"),
		Server: bind.Address.String(), Silence: bind.Freeze})
}

func TestFaultyHooksAreNotBelieved(t *testing.T) {
	for script, want := range map[string]string{
		`echo starting; echo "token expired" >&2; exit 1`: `exit status 1: "token expired"`,
		`echo "$2 is 192.0.2.1"`:                          "expected NAME TTL IN TYPE VALUE",
		`seq 10000`:                                       "printed more than",
		`echo "a warning" >&2`:                            "the change was accepted, but orders.boxoffice._failoverd.dr.example.com is missing",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "dns"), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
		err := provider(dir, "dns").Apply(t.Context(), dnsctl.Change{Service: "orders", Epoch: 1})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}
