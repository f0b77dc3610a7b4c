//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const (
	superuserPassword = "correct horse"
	ownersSlot        = "old_standby"
)

// installation is PostgreSQL as somebody set it up before failoverd came.
type installation struct {
	cluster
	// debian keeps the configuration, the WAL and a tablespace outside the data directory.
	debian bool
}

func (i installation) path(node lab.Member, name ...string) string {
	return filepath.Join(i.ScratchDir(), string(node.Name), filepath.Join(name...))
}

func (i installation) version() string {
	return strings.TrimSpace(i.read(filepath.Join(i.DataDir(lab.DB1), "PG_VERSION")))
}

func (i installation) config(node lab.Member, name string) string {
	if i.debian {
		return i.path(node, "etc", i.version(), "main", name)
	}
	return filepath.Join(i.DataDir(node), name)
}

func (c cluster) read(file string) string {
	c.t.Helper()
	text, err := os.ReadFile(file)
	must.Do(c.t, err)
	return string(text)
}

func (c cluster) put(file string, lines ...string) {
	c.t.Helper()
	must.Do(c.t, os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600), c.HandOver(filepath.Dir(file)))
}

// shell runs a program on a node's host as its owner. A bare name is one of PostgreSQL's.
func (c cluster) shell(node lab.Member, words ...string) (string, error) {
	env, err := filepath.Rel(c.Postgres, "/usr/bin/env")
	must.Do(c.t, err)
	return c.RunPostgresTool(context.Background(), node, env, append([]string{"PATH=" + c.Postgres + ":/usr/bin:/bin"}, words...)...)
}

func (c cluster) run(node lab.Member, words ...string) string {
	c.t.Helper()
	output, err := c.shell(node, words...)
	must.Do(c.t, err)
	return output
}

// psql logs in on the owner's socket, as the superuser with a password.
func (i installation) psql(node lab.Member, statement string) string {
	i.t.Helper()
	return i.run(node, "PGPASSWORD="+superuserPassword, "psql", "-XAtw", "-h", i.path(node), "-p", strconv.Itoa(lab.PostgresPort), "-U", "postgres", "-c", statement)
}

func (i installation) awaitAnswer(node lab.Member, query, want string) {
	i.t.Helper()
	i.await(query+" to give "+want, func(context.Context) error {
		got := i.psql(node, query)
		return lab.Unless(got == want, "it gives "+got)
	})
}

// control starts, stops or restarts a node in its owner's way.
func (i installation) control(node lab.Member, action string) {
	i.t.Helper()
	args := []string{"pg_ctl", action, "-D", i.DataDir(node), "-l", i.path(node, "log")}
	switch {
	case i.debian && strings.HasPrefix(i.Postgres, "/usr/lib/postgresql/"):
		args = []string{"PG_CLUSTER_CONF_ROOT=" + i.path(node, "etc"), "pg_ctlcluster", "--skip-systemctl-redirect", i.version(), "main", action}
	case i.debian:
		args = append(args, "-o", "-c config_file="+i.config(node, "postgresql.conf"))
	case action == "start":
		args = append(args, "-o", fmt.Sprintf("-p %d -c work_mem=7MB", lab.PostgresPort))
	}
	i.run(node, args...)
}

func (i installation) configure(node lab.Member) {
	i.t.Helper()
	account := i.run(node, "id", "-un")
	settings := []string{
		fmt.Sprintf("listen_addresses = '%s'", i.IP(node)), fmt.Sprintf("unix_socket_directories = '%s'", i.path(node)),
		"shared_buffers = 16MB", "max_connections = 50", "dynamic_shared_memory_type = mmap",
	}
	if i.debian {
		for _, name := range []string{"postgresql.conf", "pg_hba.conf", "pg_ident.conf"} {
			must.Do(i.t, os.RemoveAll(filepath.Join(i.DataDir(node), name)))
		}
		if node == lab.DB1 {
			i.issueCertificate()
		} else {
			i.put(i.path(node, "own.pem"), i.read(i.path(lab.DB1, "own.pem")))
		}
		i.put(i.config(node, "conf.d/archive.conf"), "archive_mode = on", fmt.Sprintf("archive_command = 'touch %s/%%f'", i.path(node)), "work_mem = 7MB")
		i.put(i.config(node, "start.conf"), "manual")
		must.Do(i.t, os.Symlink(i.path(node, "log"), i.config(node, "log")))
		settings = append(settings, fmt.Sprintf("port = %d", lab.PostgresPort), "include_dir = 'conf.d'", "ssl = on", strings.TrimSpace(pgconf.FormatParameters(map[string]string{
			"data_directory": i.DataDir(node), "hba_file": i.config(node, "pg_hba.conf"), "ident_file": i.config(node, "pg_ident.conf"),
			"external_pid_file": i.path(node, "pid"), "ssl_cert_file": i.path(node, "own.pem"), "ssl_key_file": i.path(node, "own.pem"),
		})))
	}
	i.put(i.config(node, "postgresql.conf"), settings...)
	i.put(i.config(node, "pg_hba.conf"), "local all postgres scram-sha-256", "local all reporter peer map=staff",
		"host replication copier all scram-sha-256", fmt.Sprintf("host %s %s all trust", tickets.Database, tickets.Role))
	i.put(i.config(node, "pg_ident.conf"), "staff "+account+" reporter")
	must.Do(i.t, i.HandOver(i.ScratchDir()))
}

func (i installation) initdb(node lab.Member) {
	i.t.Helper()
	i.put(i.path(node, "password"), superuserPassword)
	args := []string{"initdb", "-D", i.DataDir(node), "-U", "postgres", "-A", "scram-sha-256", "--pwfile", i.path(node, "password"), "-E", "UTF8", "--no-sync"}
	if i.debian {
		args = append(args, "--waldir", i.path(node, "wal"))
	}
	i.run(node, args...)
	i.configure(node)
	i.control(node, "start")
}

func (i installation) makePrimary() {
	i.t.Helper()
	i.initdb(lab.DB1)
	i.psql(lab.DB1, tickets.Schema)
	i.psql(lab.DB1, "create role copier login replication password 'copy'; create role reporter login")
	if i.debian {
		i.run(lab.DB1, "mkdir", i.path(lab.DB1, "space"))
		i.psql(lab.DB1, fmt.Sprintf("create tablespace space location '%s'", i.path(lab.DB1, "space")))
		i.psql(lab.DB1, "create table spaced tablespace space as select 42")
	}
}

func (i installation) makeStandby(node lab.Member) {
	i.t.Helper()
	args := []string{"pg_basebackup", "-D", i.DataDir(node), "-R", "-C", "-S", ownersSlot, "-c", "fast", "--no-sync",
		"-d", fmt.Sprintf("host=%s port=%d user=copier password=copy", i.IP(lab.DB1), lab.PostgresPort)}
	if i.debian {
		args = append(args, "--waldir", i.path(node, "wal"), "-T", i.path(lab.DB1, "space")+"="+i.path(node, "space"))
	}
	i.run(node, args...)
	i.configure(node)
	i.control(node, "start")
}

// footprint is what an adoption may change on a node and a release must put back.
func (i installation) footprint(node lab.Member) string {
	i.t.Helper()
	ours, err := filepath.Glob(filepath.Join(i.DataDir(node), "failoverd*"))
	latch, _ := filepath.Glob(filepath.Join(i.DataDir(node), "*.signal"))
	must.Do(i.t, err)
	return strings.Join(append(append(ours, latch...),
		i.read(i.config(node, "postgresql.conf")), i.read(i.config(node, "pg_hba.conf")), i.read(i.config(node, "pg_ident.conf")),
		i.psql(node, `select name, setting from pg_settings where source in ('configuration file', 'command line') order by 1`),
		i.psql(node, `select rolname from pg_roles union all select nspname from pg_namespace union all select slot_name from pg_replication_slots order by 1`),
	), "\n")
}

// requireOwnersWays checks the owner's settings, socket, password and user map.
func (i installation) requireOwnersWays(node lab.Member) {
	i.t.Helper()
	equal(i.t, "work_mem on "+string(node.Name), i.psql(node, "show work_mem"), "7MB")
	login := []string{"psql", "-XAtw", "-h", i.path(node), "-p", strconv.Itoa(lab.PostgresPort), "-d", "postgres", "-c", "select user", "-U"}
	equal(i.t, "who the map lets in", i.run(node, append(login, "reporter")...), "reporter")
	_, err := i.shell(node, append(login, "postgres")...)
	equal(i.t, "the superuser needs a password", err != nil, true)
}

// join starts the cluster beside the installation.
func (i installation) join() {
	i.t.Helper()
	must.Do(i.t, i.Start(i.Members...), i.Apply(i.t.Context()))
	i.awaitService(lab.Service, "waiting to be adopted", func(s summary.ServiceStatus) bool {
		return strings.Contains(s.Reason, "drctl adopt orders") && !slices.ContainsFunc(s.Nodes, func(n summary.NodeStatus) bool { return n.Phase == "unreachable" })
	})
}

// onlyOwnersHBA leaves the application's way in to the owner's pg_hba.conf.
func onlyOwnersHBA(_ *lab.Lab, topology string) string {
	return strings.Replace(topology, "hba: [", "#hba: [", 1)
}
