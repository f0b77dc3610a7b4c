//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/apitest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestMetricsLogsAndRepliesFollowAFailover(t *testing.T) {
	c := start(t, lab.Options{Leader: lab.LeaderAtHome, DaemonFlags: []string{"--log-format=json", "--log-level=debug"}})
	for _, m := range []lab.Member{lab.S2, lab.DB1, lab.DB2} {
		for _, path := range []string{"/startupz", "/livez", "/readyz"} {
			c.awaitHTTP(http.MethodGet, c.Address(m, lab.HealthPort), path, http.StatusOK)
		}
	}
	c.awaitMetrics(lab.DB1, `agent_lease_remaining_seconds{member="db1",service="orders"} 2.`)
	c.awaitMetrics(lab.S3, `service_state{service="orders",state="protected"} 1`, `lease_remaining_seconds{member="s3",service="orders"} 2.`,
		`replication_lag_seconds{node="db2"`, `probe_success{kind="postgres",member="s3",node="db1",region="sao-paulo",service="orders"} 1`, `service_up{service="orders"} 1`)

	moved := c.editedTopology(c.Address(lab.DB2, lab.HealthPort).String(), c.Address(lab.DB2, lab.HealthPort+1).String())
	c.drctl("apply", "--dry-run", "-f", moved).expect(exitDone, "db2 takes its listeners from its directory")

	c.killRegion(lab.Home)
	c.awaitSuccess(1)
	for _, server := range []lab.Member{lab.S2, lab.S3} {
		c.awaitMetrics(server, `service_epoch{service="orders"} 2`, `service_up{service="orders"} 1`, `server_up{region="sao-paulo",server="s1"} 0`,
			`measured_rto_seconds{kind="failover"`, `measured_rpo_seconds{kind="failover"`, `last_run_step_duration_seconds{kind="failover",service="orders",step="promote"}`)
	}
	lines := slices.Concat(c.logLines(lab.S2), c.logLines(lab.S3), c.logLines(lab.DB2))
	for what, wanted := range map[string]func(logLine) bool{
		"of the step promote": func(l logLine) bool {
			return l.Msg == "a step is done" && l.Step == "promote" && l.Run == 1 && l.Epoch == 2
		},
		"of the revocation": func(l logLine) bool { return l.Event == "revoke" && l.Run == 1 && l.Epoch == 1 },
		"of db2 in the run": func(l logLine) bool { return l.Agent == "db2" && l.Run == 1 && l.Epoch == 2 },
	} {
		if !slices.ContainsFunc(lines, func(l logLine) bool { return l.Service == "orders" && wanted(l) }) {
			t.Errorf("there is no line %s", what)
		}
	}

	c.requireReadsKeepTheContract(lab.S3)

	c.killHosts(lab.S2)
	c.awaitHTTP(http.MethodGet, c.Address(lab.S3, lab.HealthPort), "/readyz", http.StatusServiceUnavailable)
	c.awaitHTTP(http.MethodGet, c.Address(lab.S3, lab.HealthPort), "/livez", http.StatusOK)
	c.await("a server that is alone to tell only of itself", func(context.Context) error {
		page := c.awaitMetrics(lab.S3, `server_stale{member="s3"} 1`)
		return lab.Unless(!strings.Contains(page, "failoverd_service_"), page)
	})
}

// awaitMetrics waits for a page that has a line which begins so, less the prefix and the cluster, for each of lines.
func (c cluster) awaitMetrics(m lab.Member, lines ...string) (page string) {
	c.t.Helper()
	c.await(fmt.Sprintf("the metrics of %s", m.Name), func(context.Context) error {
		page = strings.ReplaceAll(c.awaitHTTP(http.MethodGet, c.Address(m, lab.HealthPort), "/metrics", http.StatusOK), `cluster="boxoffice",`, "")
		missing := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.Contains(page, "\nfailoverd_"+line) })
		return lab.Unless(len(missing) == 0, fmt.Sprintf("they lack %q", missing))
	})
	return page
}

// requireReadsKeepTheContract makes every read of the OpenAPI file, as a program other than drctl would.
func (c cluster) requireReadsKeepTheContract(server lab.Member) {
	c.t.Helper()
	contract, err := apitest.Load("../docs/openapi.yaml")
	admin, dirErr := nodedir.Open(c.NodeDir("admin"))
	must.Do(c.t, err, dirErr)
	client := http.Client{Timeout: patience, Transport: &http.Transport{
		DialContext: c.Dialer(lab.Outside), DisableKeepAlives: true,
		TLSClientConfig: admin.Credentials.ClientTLS(model.Identity{Role: model.RoleServer, Name: server.Name}),
	}}
	names := strings.NewReplacer("{service}", string(lab.Service), "{id}", "1", "{place}", string(lab.Standby))
	for _, route := range contract.Routes {
		if route.Method != http.MethodGet {
			continue
		}
		reply, err := client.Get("https://" + c.Address(server, lab.ServerPort).String() + names.Replace(route.Path))
		must.Do(c.t, err)
		if err := errors.Join(contract.Check(reply.Request, nil, reply), reply.Body.Close()); err != nil {
			c.t.Errorf("%s: %v", route.Path, err)
		}
	}
}

type logLine struct {
	Msg, Agent, Service, Step, Event string
	Epoch, Run                       int
}

// logLines requires every whole line to be JSON with no empty value.
func (c cluster) logLines(m lab.Member) (lines []logLine) {
	c.t.Helper()
	log, err := os.ReadFile(c.LogFile(m))
	must.Do(c.t, err)
	for text := range strings.Lines(string(log)) {
		var line logLine
		if strings.HasSuffix(text, "\n") && (json.Unmarshal([]byte(text), &line) != nil || strings.Contains(text, `":""`) || strings.Contains(text, `":null`)) {
			c.t.Errorf("%s has logged %s", m.Name, text)
		}
		lines = append(lines, line)
	}
	return lines
}
