//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestBadRequestsChangeNothing(t *testing.T) {
	c := start(t, lab.Options{})
	w := c.write(c.Writer())
	w.awaitCommit(lab.DB1, time.Time{})

	for name, test := range map[string]func(cluster){
		"a role does only its own work":      refuseOtherRolesWork,
		"every route in every role":          tryEveryRouteInEveryRole,
		"every route with no certificate":    tryEveryRouteWithNoCertificate,
		"an agent that speaks for another":   refuseAgentThatSpeaksForAnother,
		"a certificate from another cluster": refuseForeignCertificate,
		"an oversized request":               refuseOversizedRequest,
		"a wrong topology file":              refuseWrongFile,
		"a file from Windows": func(c cluster) {
			c.requireNoChange(c.editedTopology("cluster: boxoffice", "\ufeffcluster: boxoffice # edited", "\n", "\r\n"))
		},
	} {
		t.Run(name, func(t *testing.T) { test(c.in(t)) })
	}

	c.requireNoChange(c.TopologyFile())
	w.awaitOutcome(time.Now())
	equal(t, "runs", len(c.runs()), 0)
	c.awaitState(model.Protected)
}

func (c cluster) requireNoChange(file string) {
	c.t.Helper()
	var result api.ApplyResult
	must.Do(c.t, json.Unmarshal([]byte(c.drctl("apply", "-f", file, "--dry-run", "--json").expect(exitDone).stdout), &result))
	equal(c.t, "the changes", strings.Join(result.Changes, "; "), "")
}

func refuseOtherRolesWork(c cluster) {
	as := func(role model.MemberName, args ...string) result {
		return c.drctl(append(args, "--dir", c.NodeDir(role))...)
	}
	change := c.editedTopology("rto: 1m", "rto: 2m")

	as("viewer", "status").expect(exitDone, "protected")
	as("viewer", "failover", "orders", "--yes").expect(exitFailed, "viewer")
	as("viewer", "pause", "--yes").expect(exitFailed, "viewer")
	as("operator", "pause", "--yes").expect(exitDone)
	as("operator", "resume", "--yes").expect(exitDone)
	as("operator", "apply", "-f", change, "--yes").expect(exitFailed, "operator")
}

func refuseForeignCertificate(c cluster) {
	other := c.t.TempDir()
	c.drctl("init", "-f", c.TopologyFile(), "--out", other).expect(exitDone)
	c.drctl("failover", "orders", "--yes", "--dir", filepath.Join(other, "admin")).expect(exitUnreachable, "another cluster")
}

func refuseOversizedRequest(c cluster) {
	_, err := c.client.Apply(c.t.Context(), api.ApplyRequest{FileName: "large.yaml", File: bytes.Repeat([]byte("#"), api.MaxRequest)})
	if model.CodeOf(err) != model.CodeTooLarge || !strings.Contains(err.Error(), "2 MiB") {
		c.t.Errorf("got %v, want a refusal that states the limit", err)
	}
}

func refuseWrongFile(c cluster) {
	file := c.editedTopology("rto: 1m", "rto: 60", "sao-paulo: {jurisdiction", "sao-paulo: {jurisdictoin")
	c.drctl("apply", "-f", file, "--yes").expect(exitUsage, file+":4:", "jurisdictoin", file+":18:", "60")
}

func TestPortInUseIsNamed(t *testing.T) {
	t.Parallel()
	c := create(t, lab.Options{})
	for m, port := range map[lab.Member]uint16{lab.S1: lab.ServerPort, lab.S2: lab.DNSPort, lab.S3: lab.HealthPort, lab.DB1: lab.AgentPort} {
		address := c.Address(m, port).String()
		var listener net.Listener
		must.Do(t, c.At(m.Region, func() (err error) {
			listener, err = net.Listen("tcp", address)
			return err
		}))
		t.Cleanup(func() { _ = listener.Close() })

		must.Do(t, c.Start(m))
		c.await(string(m.Name)+" to give up", func(context.Context) error {
			return lab.Unless(!c.Running(m.Part(m.Kind)), "it still runs")
		})
		c.awaitLog(m, address)
		c.awaitLog(m, "in use")
	}
}

func TestMissingBinDirIsNamed(t *testing.T) {
	t.Parallel()
	missing := func(l *lab.Lab) string { return filepath.Join(l.Dir, "no-postgres") }
	c := create(t, lab.Options{Edit: func(l *lab.Lab, topology string) string {
		return strings.Replace(topology, l.Postgres, missing(l), 1)
	}})
	must.Do(t, c.Start(c.Members...), c.Apply(t.Context()))

	c.await("drctl status to name the directory", func(context.Context) error {
		status := c.drctl("status", "orders")
		return lab.Unless(strings.Contains(status.stdout, missing(c.Lab)), status.stdout+status.stderr)
	})
	c.drctl("apply", "--yes", "-f", c.editedTopology(missing(c.Lab), c.Postgres)).expect(exitDone)
	c.awaitState(model.Protected)
}
