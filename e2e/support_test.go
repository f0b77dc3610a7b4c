//go:build e2e

package e2e

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// Every secret here has "planted" in it.
const (
	leakyHook = "#!/bin/sh\necho \"planted-output $*\"\n[ \"$1\" != fail ]\n"
	leakyKeys = `      verify: {checks: [{name: leaks, sql: "select 'planted-check'::int = 1"}]}
    readiness:
      checks:
        - {name: hook, kind: command, run: leak, args: [fail, planted-argument]}
        - {name: query, kind: sql, sql: "select 'planted-query'::int = 1"}
        - {name: call, kind: http, url: "URL/planted-path?key=planted-key"}
    runbooks: {switchover: leaky}
notifications:
  chat: {driver: webhook, url: "URL/planted-channel", secret_env: HOME, on: [all]}
runbooks:
  leaky:
    steps:
      - {id: verify, kind: command, run: leak, args: [planted-argument]}
      - {kind: command, run: leak, args: [fail], retries: 0, on_failure: continue}
      - {kind: sql, sql: "select 'planted-statement'::int", retries: 0, on_failure: continue}
      - {kind: http, method: POST, url: "URL/planted-path?key=planted-key", body: planted-body, retries: 0, on_failure: continue}
      - {kind: notify, message: planted-message}
      - {kind: drain}
      - {kind: fence}
      - {kind: promote}
      - {kind: dns}
`
)

// bundle returns the text of all the files in a support bundle.
func (c cluster) bundle(args ...string) string {
	c.t.Helper()
	file := filepath.Join(c.t.TempDir(), "bundle.tar.gz")
	c.drctl(append([]string{"support-bundle", "--out", file, "-f", c.TopologyFile()}, args...)...).expect(exitDone)
	content := c.runOutside("tar", "-xzOf", file).expect(exitDone).stdout
	for line := range strings.Lines(content) {
		if strings.Contains(line, "planted") || strings.Contains(line, "PRIVATE KEY") || strings.Contains(line, "AGE-SECRET") {
			c.t.Errorf("the bundle has a secret: %s", line)
		}
	}
	return content
}

func TestDoctorAndSupportBundleOnALiveAndADeadCluster(t *testing.T) {
	c := start(t, lab.Options{Backups: true, Hooks: map[string]string{"leak": leakyHook}, Edit: func(l *lab.Lab, topology string) string {
		return strings.NewReplacer(
			"parameters: {", "parameters: {app.token: planted-token, archive_cleanup_command: true planted-password, ",
			"/ready\"", "/ready?key=planted-probe\"",
		).Replace(quickDNS(topology)) + strings.ReplaceAll(leakyKeys, "URL", outsideURL(l))
	}})
	has := func(content string, phrases ...string) {
		t.Helper()
		for _, phrase := range phrases {
			if !strings.Contains(content, phrase) {
				t.Errorf("the bundle lacks %s:\n%s", phrase, content)
			}
		}
	}

	c.drctl("doctor").expect(exitDone, "the cluster accepts these credentials")
	doctor := func(m lab.Member, args ...string) (r result) {
		must.Do(t, c.At(m.Region, func() (err error) {
			r, err = execute(t, nil, drctl, append([]string{"doctor", "--dir", c.NodeDir(m.Name)}, args...)...)
			return err
		}))
		return r
	}
	doctor(lab.S1, "-f", c.TopologyFile()).expect(exitDone, "whose daemon is running", "hooks/leak can be run", "PostgreSQL of db2")
	doctor(lab.DB1).expect(exitDone, "what the cluster last told db1", "(postgres) is in use, as it should be", "that failoverd runs", "mirror can be listed")

	c.drctl("backup", "run", "orders", "--yes").expect(exitDone)
	c.drctl("backup", "verify", "orders", "--yes").expect(exitFailed, "planted-check")
	c.drctl("switchover", "orders", "--to", "fortaleza", "--yes").expect(exitDone, "planted-output planted-argument", "planted-statement", "planted-path")
	c.awaitState(model.Protected)
	c.drctl("readiness").expect(exitFailed, "planted-query", "planted-output")
	c.applyEdited(`hba: [`, `hba: ["host all planted_user 127.0.0.1/32 reject", `).expect(exitDone)
	c.alterSystem(lab.DB2, "set shared_preload_libraries = 'planted-library'")
	c.awaitWarning("planted-library")
	has(c.bundle(), `"missing": {}`, `"runbook": "leaky"`, "exit status 1", "SQLSTATE 22P02", `"max_connections": "50"`, `"topology_version"`, "and runs failoverd/",
		"its configuration would not start", `the node is primary service="orders" epoch="2"`, "LOG: selected new timeline ID: 2")
	has(c.bundle("--dir", c.NodeDir("viewer")), `"topology.json": "`, `"topology-file.json"`, `"runs.json"`)
	has(c.bundle("--dir", c.NodeDir("db2")), `"phase": "primary"`)

	for _, server := range []string{"s1", "s2"} {
		c.drctl("lab", "fault", "kill", server, "--lab", c.Dir).expect(exitDone)
	}
	c.await("a view with no leader", func(context.Context) error {
		return lab.Unless(strings.Contains(c.drctl("status", "--json").stdout, `"stale": true`), "it is not stale")
	})
	has(c.bundle(), `"stale": true`, `"runbook": "leaky"`, `"readiness.json": "the cluster has no leader"`)
	c.drctl("lab", "fault", "kill", "s3", "--lab", c.Dir).expect(exitDone)
	has(c.bundle(), `"status.json": "no server answers`, `"topology-file.json"`, `"check": "link"`)
}
