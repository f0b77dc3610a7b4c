//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// sweeper is the test's own superuser. It and the application's role keep their usual settings.
const sweeper = "sweeper"

func (s setting) literal() string {
	if s.name == "shared_preload_libraries" {
		// In one pair of quotes, a list would be a single name.
		return "'" + strings.ReplaceAll(s.value, ",", "','") + "'"
	}
	return "'" + s.value + "'"
}

// try gives a new cluster some settings, and keeps in named those that drctl status then names. A service
// that is still protected must back up, fail over, rejoin and restore. It is false if the service is not.
func try(t testing.TB, where scope, settings []setting, named *[]setting) (protected bool) {
	c := create(t, lab.Options{Backups: true, Edit: func(_ *lab.Lab, topology string) string {
		return strings.Replace(topology, "hba: [", `hba: ["local all `+sweeper+` trust", `, 1) + noTests
	}})
	must.Do(t, c.Boot(t.Context()))
	c.awaitBackups(1)
	c.sql(lab.DB1, "create role "+sweeper+" superuser login; create access method sweep type table handler heap_tableam_handler")
	c.Superuser = sweeper
	for _, s := range settings {
		if s.perSession() {
			c.sql(lab.DB1, fmt.Sprintf("alter role %s set %s from current; alter role %s set %[2]s from current",
				sweeper, s.name, tickets.Role))
		}
	}
	c.sql(lab.DB1, "alter role "+sweeper+" set search_path = public; alter role "+tickets.Role+" set search_path = tickets")
	c.sql(lab.DB1, "alter role "+sweeper+" set client_min_messages = error")
	w := c.writeEverywhere()
	c.set(where, settings)

	if *named, protected = w.hold(settings); !protected {
		return false
	}
	if slices.ContainsFunc(settings, func(s setting) bool { return s.context == "postmaster" }) {
		c.drctl("restart", "orders", "--yes").expect(exitDone)
		if *named, protected = w.hold(settings); !protected {
			return false
		}
	}
	w.awaitCommit(lab.DB1, time.Now())
	c.drctl("backup", "run", "orders").expect(exitDone)
	c.awaitLossless(lab.DB2)

	w.requireNoLoss(lab.DB1, lab.DB2, c.dieWithLastWords(lab.DB1))
	must.Do(t, c.Start(lab.DB1))
	c.awaitRows(lab.DB1, w.commits().On(lab.DB2.Name))
	c.awaitStreaming(lab.DB1)
	equal(t, "directories kept in place of a rewind", c.keptDirs(lab.DB1), 0)
	c.drctl("lost", "orders", "--rows").expect(exitDone, "last_words")

	c.reclone(lab.DB1)
	c.awaitRows(lab.DB1, w.commits().On(lab.DB2.Name))
	w.stop()
	c.verify(exitDone, "--to-time", c.now(lab.DB2))
	return true
}

// The sweep has found each of these to take a service's protection away.
func TestSettingsThatOnceDidHarmDoNone(t *testing.T) {
	long(t)
	t.Parallel()
	var settings, named []setting
	for name, value := range map[string]string{
		"pre_auth_delay": "5", "post_auth_delay": "5", "ssl_crl_dir": "base", "ssl_max_protocol_version": "TLSv1.2",
		"wal_sender_timeout": "1", "restore_command": absent, "recovery_end_command": absent,
	} {
		settings = append(settings, setting{name: name, value: value})
	}
	if !try(t, serverScope, settings, &named) {
		t.Errorf("the service is not protected with %s", named)
	}
}

// dieWithLastWords kills a primary's host after a commit that reaches no standby, so there is something to rewind.
func (c cluster) dieWithLastWords(node lab.Member) time.Time {
	c.t.Helper()
	conn, err := c.Connect(c.t.Context(), node)
	must.Do(c.t, err)
	defer conn.Close(c.t.Context())
	// From here on it must be quick, or the standby stops being lossless.
	must.Do(c.t, c.backend(node, "select pid from pg_stat_replication").Signal(syscall.SIGSTOP))
	_, err = conn.Exec(c.t.Context(), "set synchronous_commit = local; create table last_words as select 1 as id")
	must.Do(c.t, err)
	return c.killHosts(node)
}

// set also ends every session, so that the next ones begin with the settings.
func (c cluster) set(where scope, settings []setting) {
	c.t.Helper()
	nodes := []lab.Member{lab.DB2, lab.DB1}
	var statements []string
	for _, target := range strings.Split(c.sql(lab.DB1, where.targets), "\n") {
		for _, s := range settings {
			statements = append(statements, fmt.Sprintf("alter %s set %s = %s", target, s.name, s.literal()))
		}
	}
	if where.name != serverScope.name {
		c.sql(lab.DB1, "set synchronous_commit = remote_apply; "+strings.Join(statements, "; "))
		statements = nil
	}
	// One session does it all, since the settings may keep the next one out.
	statements = append(statements, "select pg_reload_conf()", `select pg_terminate_backend(pid) from pg_stat_activity
		where backend_type in ('client backend', 'walsender') and pid <> pg_backend_pid()`)
	for _, node := range nodes {
		words := []string{
			"psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-h", c.NodeDir(node.Name) + "/run", "-p", fmt.Sprint(lab.PostgresPort),
			"-U", sweeper, "postgres",
		}
		for _, statement := range statements {
			words = append(words, "-c", statement)
		}
		c.run(node, words...)
	}
}

// awaitsRestart says nothing of what a setting will do.
var awaitsRestart = regexp.MustCompile(`wait for drctl restart[^;"]*`)

// hold watches the service for three leases, in which a needless failover would begin. Then it waits until
// the service is protected from any loss, or its status names some of the settings.
func (w *traffic) hold(settings []setting) (named []setting, protected bool) {
	w.t.Helper()
	until := time.Now().Add(3 * w.Lease.Std())
	w.await("the service to be protected, or its status to name a setting", func(context.Context) error {
		service := w.service()
		failedOver := slices.ContainsFunc(w.runs(), func(r summary.Run) bool { return r.By == "automatic" })
		if failedOver || service.Primary == nil || service.Primary.Node != lab.DB1.Name {
			w.t.Fatalf("a needless failover: %+v", w.runs())
		}
		said, err := json.Marshal(service)
		must.Do(w.t, err)
		protected = service.State == model.Protected && slices.ContainsFunc(service.Nodes, func(n summary.NodeStatus) bool { return n.Lossless })
		blamed := awaitsRestart.ReplaceAll(said, nil)
		named = slices.DeleteFunc(slices.Clone(settings), func(s setting) bool {
			return !regexp.MustCompile(`(?i)[^\w"]` + s.name + `\b|"` + s.name + `[^\w"]`).Match(blamed)
		})
		return lab.Unless(time.Now().After(until) && (protected || len(named) > 0), string(said))
	})
	return named, protected
}
