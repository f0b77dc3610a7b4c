//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

const (
	awkwardSuperuser = "dona da bilheteria"
	awkwardDatabase  = "box office"
	// latinDatabase is "ações" in LATIN1, which is not UTF-8.
	latinDatabase = "a\xe7\xf5es"
)

// awkward is a database with as many unusual but legal choices as go together. Its
// owner runs it on db1, with a standby on db2. The lab's SQL and writers work on it.
type awkward struct {
	cluster
	major int
}

// newAwkward makes a lab around the database. No member of the cluster runs yet.
func newAwkward(t *testing.T, options lab.Options) awkward {
	t.Helper()
	parent, err := os.MkdirTemp("", "failoverd-")
	must.Do(t, err, os.Chmod(parent, 0o755))
	t.Cleanup(func() { _ = os.Remove(parent) }) // It stays with a lab that is kept.
	options.Dir = filepath.Join(parent, "São Paulo")
	edit := options.Edit
	options.Edit = func(l *lab.Lab, topology string) string {
		topology = strings.Replace(onlyOwnersHBA(l, topology), "parameters: {", "#parameters: {", 1)
		if edit != nil {
			return edit(l, topology)
		}
		return topology
	}
	a := awkward{cluster: create(t, options)}
	a.Superuser, a.Database = awkwardSuperuser, awkwardDatabase
	_, err = fmt.Sscanf(a.run(lab.DB1, "postgres", "--version"), "postgres (PostgreSQL) %d", &a.major)
	must.Do(t, err)

	library, createFunction := pgtest.WALLibrary(t, a.Postgres)
	a.initdb(library)
	a.fill(createFunction)
	a.makeStandby()
	a.harden()
	return a
}

// path is a place of the owner's on a node's host.
func (a awkward) path(node lab.Member, name ...string) string {
	return filepath.Join(a.ScratchDir(), "host "+string(node.Name), filepath.Join(name...))
}

func (a awkward) inData(node lab.Member, name string) string {
	return filepath.Join(a.DataDir(node), name)
}

func (a awkward) control(node lab.Member, action string) {
	a.t.Helper()
	a.run(node, "pg_ctl", action, "-D", a.DataDir(node), "-l", a.path(node, "log"))
}

// psql runs each statement as the superuser, on the owner's socket.
func (a awkward) psql(node lab.Member, database string, statements ...string) string {
	a.t.Helper()
	words := []string{
		"psql", "-XAtwq", "-v", "ON_ERROR_STOP=1",
		"-h", a.path(node), "-p", strconv.Itoa(lab.PostgresPort), "-U", awkwardSuperuser, "-d", database,
	}
	for _, statement := range statements {
		words = append(words, "-c", statement)
	}
	return a.run(node, words...)
}

func (a awkward) initdb(library string) {
	a.t.Helper()
	a.put(a.path(lab.DB1, "password"), superuserPassword)
	must.Do(a.t, a.HandOver(a.ScratchDir()))
	args := []string{
		"initdb", "-D", a.DataDir(lab.DB1), "--username", awkwardSuperuser, "--pwfile", a.path(lab.DB1, "password"),
		"--auth-local=scram-sha-256", "--auth-host=reject", "--encoding=LATIN1",
		"--locale=C", "--locale-provider=icu", "--icu-locale=pt-BR",
		"--text-search-config=portuguese", "--wal-segsize=2", "--waldir", a.path(lab.DB1, "write ahead"),
		"--allow-group-access", "--no-sync",
	}
	// Each version gets the opposite of its default.
	if a.major < 18 {
		args = append(args, "--data-checksums")
	} else {
		args = append(args, "--no-data-checksums")
	}
	if a.major >= 16 {
		args = append(args, "--icu-rules=&a < g")
	}
	a.run(lab.DB1, args...)
	a.makeCertificates()

	a.run(lab.DB1, "mkdir", "-m", "750", a.inData(lab.DB1, "conf d"))
	a.append(a.inData(lab.DB1, "postgresql.conf"), "include_dir 'conf d'\n")
	a.append(a.inData(lab.DB1, "conf d/site.conf"), pgconf.FormatParameters(map[string]string{
		"port": strconv.Itoa(lab.PostgresPort), "shared_buffers": "16MB", "dynamic_shared_memory_type": "mmap",
		"max_connections": "60", "max_prepared_transactions": "3", "max_locks_per_transaction": "100", "max_worker_processes": "11",
		"wal_level": "logical", "wal_compression": "on", "track_commit_timestamp": "on", "hot_standby_feedback": "on",
		"shared_preload_libraries": "pg_stat_statements, auto_explain, " + library, "pg_stat_statements.max": "200",
		"timezone": "America/Fortaleza", "datestyle": "SQL, DMY", "logging_collector": "on",
		"log_destination": "csvlog", "log_file_mode": "0640",
		"ssl": "on", "ssl_cert_file": "tls/server.crt", "ssl_key_file": "tls/server.key",
		"ssl_ca_file": "tls/ca.crt", "ssl_crl_file": "tls/ca.crl",
		"ssl_min_protocol_version": "TLSv1.3",
	}))
	a.append(a.inData(lab.DB1, "conf d/this host.conf"), a.hostSettings(lab.DB1))
	must.Do(a.t, os.WriteFile(a.inData(lab.DB1, "pg_hba.conf"), fmt.Appendf(nil, `local all %[1]q peer map=staff
hostssl replication copier all scram-sha-256
hostssl %[2]q auditor all cert
host %[2]q %[3]s all trust
host all all all reject
`, awkwardSuperuser, awkwardDatabase, tickets.Role), 0))
	a.append(a.inData(lab.DB1, "pg_ident.conf"), fmt.Sprintf("staff %s %q\n", a.run(lab.DB1, "id", "-un"), awkwardSuperuser))
	a.control(lab.DB1, "start")
}

func (a awkward) hostSettings(node lab.Member) string {
	return pgconf.FormatParameters(map[string]string{
		"listen_addresses": a.IP(node).String(), "unix_socket_directories": `"` + a.path(node) + `"`,
	})
}

// append adds to a file that the owner's group may read.
func (a awkward) append(file, text string) {
	a.t.Helper()
	old, _ := os.ReadFile(file)
	must.Do(a.t, os.WriteFile(file, append(old, text...), 0o640), a.HandOver(file))
}

func (a awkward) fill(createFunction string) {
	a.t.Helper()
	a.run(lab.DB1, "mkdir", a.path(lab.DB1, "espaço=1"))
	a.psql(lab.DB1, "template1", fmt.Sprintf("create tablespace space location '%s'", a.path(lab.DB1, "espaço=1")),
		`create database "`+awkwardDatabase+`"`, `create database "`+latinDatabase+`" tablespace space`, "drop database postgres",
		"create role copier login replication password 'copy'", "create role auditor login")
	a.psql(lab.DB1, latinDatabase, "create table \"pre\xe7os\" (nome text primary key)", "insert into \"pre\xe7os\" values ('p\xe3o')")
	a.psql(lab.DB1, awkwardDatabase, tickets.Schema, createFunction,
		"create extension pg_stat_statements", "create extension citext", "create extension bloom",
		`create table venues (name citext primary key, city text) tablespace space`, "create index on venues using bloom (city)",
		`insert into venues values (U&'Esta\00e7\00e3o', U&'S\00e3o Paulo')`, "grant select on venues to auditor",
		"create table refunds (n int)", "create publication sales for table tickets.ledger",
		"select pg_create_logical_replication_slot('feed', 'pgoutput'), pg_create_physical_replication_slot('shipper', true)",
		"begin; insert into refunds values (1); prepare transaction 'refund 1'")
}

func (a awkward) makeStandby() {
	a.t.Helper()
	a.run(lab.DB2, "mkdir", a.path(lab.DB2))
	escape := strings.NewReplacer("=", `\=`).Replace
	a.run(lab.DB2, "pg_basebackup", "-D", a.DataDir(lab.DB2), "-R", "-C", "-S", ownersSlot, "-c", "fast", "--no-sync",
		"-d", fmt.Sprintf("host=%s port=%d user=copier password=copy", a.IP(lab.DB1), lab.PostgresPort),
		"--waldir", a.path(lab.DB2, "write ahead"), "-T", escape(a.path(lab.DB1, "espaço=1"))+"="+escape(a.path(lab.DB2, "espaço=1")))
	a.run(lab.DB2, "chmod", "750", a.DataDir(lab.DB2))
	a.append(a.inData(lab.DB2, "conf d/this host.conf"), a.hostSettings(lab.DB2))
	a.control(lab.DB2, "start")

	// The primary has been a standby under Patroni and repmgr, and was once restored by pgBackRest.
	const heading = "# Recovery settings generated by pgBackRest restore\n"
	a.append(a.inData(lab.DB1, "postgresql.auto.conf"), heading+pgconf.FormatParameters(map[string]string{
		"restore_command":  `"` + a.path(lab.DB1, "uninstalled", "pgbackrest") + `" --stanza=shop archive-get %f "%p"`,
		"primary_conninfo": fmt.Sprintf("user=repmgr application_name=node1 host=%s port=1 connect_timeout=2", a.IP(lab.DB2)),
		"recovery_target":  "", "recovery_target_lsn": "", "recovery_target_name": "",
		"recovery_target_time": "2024-02-29 12:00:00+00", "recovery_target_action": "promote", "recovery_target_timeline": "current",
		"primary_slot_name": "patroni_node1", "cluster_name": "shop", "archive_mode": "on", "archive_command": "/bin/true",
	}))
	a.control(lab.DB1, "restart")
}

const hardening = `
	revoke all on schema public from public;
	grant usage on schema public to auditor;
	revoke execute on function pg_is_in_recovery(), pg_current_wal_lsn(), pg_current_wal_insert_lsn(), pg_current_wal_flush_lsn(),
		pg_control_system(), pg_control_checkpoint(), pg_tablespace_location(oid), pg_walfile_name(pg_lsn), version() from public;
	revoke select on pg_settings, pg_roles, pg_stat_activity, pg_stat_replication, pg_replication_slots from public;
	alter default privileges revoke execute on functions from public;
	alter default privileges revoke usage on types from public;
	create function public.refuse() returns event_trigger language plpgsql as $$ begin raise 'use the migration tool'; end $$;
	create event trigger no_ddl on ddl_command_start execute function public.refuse();
	alter event trigger no_ddl enable always`

const refuseStrangers = `
	create function public.refuse_strangers() returns event_trigger language plpgsql as $$ begin
		if session_user not in ('tickets', 'auditor', '` + awkwardSuperuser + `') then raise 'who is %?', session_user; end if;
	end $$;
	create event trigger no_strangers on login execute function public.refuse_strangers();
	alter event trigger no_strangers enable always`

func (a awkward) harden() {
	a.t.Helper()
	for _, database := range []string{"template1", awkwardDatabase, latinDatabase} {
		if a.major >= 17 {
			a.psql(lab.DB1, database, refuseStrangers)
		}
		a.psql(lab.DB1, database, hardening, `revoke all on database "`+database+`" from public`)
	}
	statements := []string{`grant connect on database "` + awkwardDatabase + `" to tickets, auditor`}
	// The owner's own roles are let off.
	for _, setting := range [][3]string{
		{"statement_timeout", "1", "0"}, {"lock_timeout", "1", "0"}, {"idle_session_timeout", "10", "0"},
		{"default_transaction_read_only", "on", "off"}, {"default_transaction_isolation", "serializable", "read committed"},
		{"session_preload_libraries", "uninstalled", "auto_explain"}, {"role", "auditor", "none"},
	} {
		for _, role := range []string{tickets.Role, "auditor", "copier", awkwardSuperuser} {
			statements = append(statements, fmt.Sprintf("alter role %q set %s = '%s'", role, setting[0], setting[2]))
		}
		statements = append(statements, fmt.Sprintf("alter role all set %s = '%s'", setting[0], setting[1]))
	}
	if a.major >= 18 {
		statements = append(statements, "alter role all set extension_control_path = '/opt/approved'")
	}
	a.psql(lab.DB1, awkwardDatabase, append(statements,
		`alter database "`+awkwardDatabase+`" set search_path = tickets, public`,
		`alter database "`+latinDatabase+`" set default_tablespace = space`,
		`alter database "`+latinDatabase+`" set standard_conforming_strings = off`, "alter database template1 connection limit 0")...)
}

// adopt starts the cluster and has it take the database over.
func (a awkward) adopt() {
	a.t.Helper()
	installation{cluster: a.cluster}.join()
	a.drctl("adopt", string(lab.Service), "--yes").expect(exitDone, "adopted orders")
	a.awaitStreaming(a.Of(lab.Agent)[1:]...)
}
