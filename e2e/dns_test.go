//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/testkit/dnstest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const (
	corp         = "corp.example.com"
	corpDatabase = "db." + corp
	// The ports outside of the zone's name server, and of a resolver.
	corpPort, resolverPort = 15300, 15301
)

// outside is a port of the place where clients are.
func (c cluster) outside(port uint16) dnstest.Place {
	return dnstest.Place{Address: netip.AddrPortFrom(c.ClientIP(), port), At: func(do func() error) error { return c.At(lab.Outside, do) }}
}

// withCorp gives the lab a second zone, whose records come before the built-in ones.
func withCorp(topology, zone string, records ...string) string {
	topology = strings.Replace(topology, "zones:\n", fmt.Sprintf("zones:\n  %s: {%s}\n", corp, zone), 1)
	return strings.Replace(topology, "    records:\n", "    records:\n      - "+strings.Join(records, "\n      - ")+"\n", 1)
}

// giveServers puts a file in each server's directory.
func (c cluster) giveServers(name, content string) {
	c.t.Helper()
	for _, server := range c.Of(lab.Server) {
		path := filepath.Join(c.NodeDir(server.Name), name)
		must.Do(c.t, os.WriteFile(path, []byte(content), 0o600), c.HandOver(path))
	}
}

// resolve asks a name server or a resolver that is outside.
func (c cluster) resolve(ctx context.Context, server netip.AddrPort, name string) (address string, err error) {
	err = c.At(lab.Outside, func() error {
		record, err := dnsctl.Resolve(ctx, server.String(), name)
		address = strings.Join(record.Targets, " ")
		return err
	})
	return address, err
}

func (c cluster) corpSays(name string) string {
	c.t.Helper()
	address, err := c.resolve(c.t.Context(), c.outside(corpPort).Address, name)
	must.Do(c.t, err)
	return address
}

func (c cluster) awaitCorp(name string, want lab.Member) {
	c.t.Helper()
	c.await(fmt.Sprintf("%s to be %s", name, want.Name), func(ctx context.Context) error {
		address, err := c.resolve(ctx, c.outside(corpPort).Address, name)
		return cmp.Or(err, lab.Unless(address == c.IP(want).String(), "it is "+address))
	})
}

func stepOf(run summary.Run, id string) summary.Step {
	return run.Steps[slices.IndexFunc(run.Steps, func(step summary.Step) bool { return step.ID == id })]
}

// reportedRTO is that of the one failover in the report.
func (c cluster) reportedRTO() (rto time.Duration) {
	c.t.Helper()
	c.await("the report to have an RTO", func(ctx context.Context) error {
		evidence, err := c.client.Evidence(ctx, lab.Service, time.Now().Add(-time.Hour), time.Time{})
		if err != nil {
			return err
		}
		for _, entry := range evidence.Services[0].Entries {
			if entry.Kind == model.RecordFailover && entry.RTO != nil {
				rto = entry.RTO.Std()
			}
		}
		return lab.Unless(rto > 0, fmt.Sprintf("it has %+v", evidence.Services[0].Entries))
	})
	return rto
}

func TestFailoverThroughBINDAndACachingResolver(t *testing.T) {
	long(t)
	needNamespaces(t)
	t.Parallel()
	c := create(t, lab.Options{Drills: true, Edit: func(l *lab.Lab, topology string) string {
		return withCorp(topology,
			fmt.Sprintf(`provider: rfc2136, server: "%s:%d", tsig: {name: failoverd, secret_file: tsig.secret}, resolvers: ["%[1]s:%[3]d"], check_every: 1s`, l.ClientIP(), corpPort, resolverPort),
			fmt.Sprintf("{name: %s, ttl: 8s, target: primary}", corpDatabase),
			fmt.Sprintf("{name: www.%s, ttl: 1s, targets: {sao-paulo: %s, fortaleza: %s}}", corp, l.IP(lab.App1), l.IP(lab.App2)))
	}})
	bind, resolver := dnstest.StartBIND(t, c.outside(corpPort), corp, "www A 192.0.2.80\nmail A 192.0.2.25"), c.outside(resolverPort)
	dnstest.StartUnbound(t, resolver, corp, bind.Address)
	c.giveServers("tsig.secret", bind.Secret)
	must.Do(t, c.Boot(t.Context()))

	c.awaitCorp(corpDatabase, lab.DB1)
	c.awaitWarning("www.corp.example.com is A 192.0.2.80")
	c.drctl("readiness").expect(exitFailed, "take_over: true")
	equal(t, "somebody else's record", c.corpSays("www."+corp), "192.0.2.80")
	c.applyEdited("ttl: 1s,", "ttl: 1s, take_over: true,")
	c.awaitCorp("www."+corp, lab.App1)
	if _, err := c.resolve(t.Context(), c.Address(lab.S2, lab.DNSPort), corpDatabase); err == nil || !strings.Contains(err.Error(), "REFUSED") {
		t.Errorf("the built-in server, asked about another provider's zone: got %v", err)
	}

	// Even with the proof of ownership gone too, a change by hand is undone.
	script := filepath.Join(t.TempDir(), "update")
	byHand := func(updates string) {
		must.Do(t, os.WriteFile(script, fmt.Appendf(nil, "server %s %d\nzone %s\nupdate delete %s A\n%s\nsend\n", c.ClientIP(), corpPort, corp, corpDatabase, updates), 0o600))
		c.runOutside("nsupdate", "-k", bind.KeyFile, script).expect(0)
		c.awaitCorp(corpDatabase, lab.DB1)
	}
	byHand("update add " + corpDatabase + " 8 A 192.0.2.66")
	c.awaitEvent("is repaired: db.corp.example.com was A 192.0.2.66")
	byHand("update add " + corpDatabase + " 8 A 192.0.2.67\nupdate delete orders.boxoffice._failoverd." + corp + " TXT")
	c.awaitEvent("the TXT record of its names in corp.example.com was missing")

	secret := filepath.Join(c.NodeDir("s3"), "tsig.secret")
	must.Do(t, os.Remove(secret))
	c.drctl("readiness").expect(exitFailed, "on s3, the zone corp.example.com")
	c.giveServers("tsig.secret", c.read(bind.KeyFile))
	c.drctl("drill", "run", "rehearsal", "--yes").expect(exitDone, "failoverd-canary-orders.corp.example.com")
	c.drctl("readiness").expect(exitDone)

	// This client never sees the name server, and the resolver has only just cached the old answer when the region is lost.
	w := c.write(&ledger.Writer{Dial: c.Dialer(lab.Outside), Locate: func(ctx context.Context) (ledger.Target, error) {
		address, err := c.resolve(ctx, resolver.Address, corpDatabase)
		node := lab.DB1
		if address == c.IP(lab.DB2).String() {
			node = lab.DB2
		}
		return ledger.Target{Node: node.Name, Address: c.Address(node, lab.PostgresPort)}, err
	}})
	w.awaitCommit(lab.DB1, time.Time{})
	var cached time.Time
	c.await("a fresh answer in the cache", func(ctx context.Context) error {
		cached = time.Now()
		return resolver.At(func() error {
			record, err := dnsctl.Resolve(ctx, resolver.Address.String(), corpDatabase)
			return cmp.Or(err, lab.Unless(record.TTL == 8*time.Second, "it is older"))
		})
	})
	fault := c.killRegion(lab.Home)
	verdict := w.requireFailover(lab.DB1, lab.DB2, fault)
	run := c.awaitRunEnd(c.runs()[0].ID)
	equal(t, "the run", run.Status, model.RunSucceeded)
	verify := stepOf(run, "verify")
	if !strings.Contains(verify.Detail, "the resolver "+resolver.Address.String()) || verify.Ended.Sub(cached) < 7*time.Second {
		t.Errorf("verify did not wait for the cache: %+v", verify)
	}
	reported := c.reportedRTO()
	if t.Logf("the report gives an RTO of %s", reported); reported < verdict.Outage {
		t.Errorf("the client behind the cache waited longer: %s", verdict.Outage)
	}
	equal(t, "a record that is none of failoverd's", c.corpSays("mail."+corp), "192.0.2.25")
}

func TestHangingProviderHoldsUpNoOtherZone(t *testing.T) {
	long(t)
	needNamespaces(t)
	t.Parallel()
	example, err := os.ReadFile("../examples/hooks/dns-nsupdate")
	must.Do(t, err)
	c := create(t, lab.Options{
		Hooks: map[string]string{
			"nsupdate": string(example),
			"dns":      "#!/bin/sh\ncd \"$(dirname \"$0\")\" && . ../dns.env && exec ./nsupdate \"$@\"\n",
			"hang":     "#!/bin/sh\ntouch \"$HOME/hanging\"\nexec sleep 60\n",
		},
		Edit: func(l *lab.Lab, topology string) string {
			topology = withCorp(topology, fmt.Sprintf(`provider: command, run: dns, name_servers: ["%s:%d"]`, l.ClientIP(), corpPort), fmt.Sprintf("{name: %s, target: primary}", corpDatabase))
			return strings.Replace(topology, "zones:\n", "zones:\n  example.org: {provider: command, run: hang}\n", 1) +
				"  blog: {home: sao-paulo, records: [{name: blog.example.org, targets: {sao-paulo: 192.0.2.1, fortaleza: 192.0.2.2}}]}\n"
		},
	})
	bind := dnstest.StartBIND(t, c.outside(corpPort), corp, "")
	c.giveServers("tsig.key", c.read(bind.KeyFile))
	c.giveServers("dns.env", fmt.Sprintf("export DNS_SERVER=%s DNS_PORT=%d DNS_KEY_FILE=../tsig.key\n", c.ClientIP(), corpPort))
	must.Do(t, c.Boot(t.Context()))
	c.awaitCorp(corpDatabase, lab.DB1)
	_, err = os.Stat(filepath.Join(c.ScratchDir(), "hanging"))
	must.Do(t, err)

	fault := c.killRegion(lab.Home)
	c.awaitSuccess(1)
	equal(t, "the database's name", c.corpSays(corpDatabase), c.IP(lab.DB2).String())
	// The hook that hangs is given 30 s.
	if took := time.Since(fault); took > 20*time.Second {
		t.Errorf("the failover took %s", took)
	}
}
