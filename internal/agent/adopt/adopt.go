// Package adopt moves one PostgreSQL instance between its owner and failoverd.
//
// It needs no login: it reads the instance's files and its process, and runs its
// SQL in single-user mode during the one restart.
package adopt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

// Node is an instance and what the cluster wants of it.
type Node struct {
	postgres.Instance
	Settings postgres.Settings
	// Layout is as the survey found it, and empty for a node that failoverd made or cloned.
	Layout model.Layout
	// Waits is set if commits are to wait for a standby.
	Waits bool
	// Slots are the names of those that the agent keeps for repositories.
	Slots []string
	// AgentLog is where the server logs under the agent.
	AgentLog string
	// Environment is what the owner's server had in its own.
	Environment []string
}

// hostBound are inherited settings that would not suit a clone on another host.
var hostBound = []string{"listen_addresses", "unix_socket_directories", "external_pid_file", postgres.AwaitedSlots}

// Inherited returns what a node keeps of its owner's configuration. One that had
// no data at the adoption takes after the primary.
func Inherited(ownership model.Ownership, node model.MemberName) *postgres.Inherited {
	if ownership.Adopted == 0 {
		return nil
	}
	replaced := map[string]model.MemberName{}
	for name, layout := range ownership.Layouts {
		if layout.Slot != "" {
			replaced[layout.Slot] = name
		}
	}
	layout, found := ownership.Layouts[node]
	if !found {
		layout.Settings = maps.Clone(ownership.Layouts[ownership.Primary].Settings)
		maps.DeleteFunc(layout.Settings, func(name, value string) bool { return slices.Contains(hostBound, name) && value != "*" })
	}
	own := inherited(layout)
	own.Replaced = replaced
	return own
}

func inherited(layout model.Layout) *postgres.Inherited {
	return &postgres.Inherited{Settings: layout.Settings, HBAFile: layout.HBAFile, IdentFile: layout.IdentFile, CAFile: layout.CAFile}
}

// builtIn are PostgreSQL's own defaults of the settings that are compared.
var builtIn = map[string]string{
	"port": "5432", "listen_addresses": "localhost", "wal_level": "replica", "max_wal_senders": "10", "max_replication_slots": "10",
	"hot_standby": "on", "wal_log_hints": "off", "restart_after_crash": "on", "ssl": "off",
}

// ownSettings returns what the instance would run with if failoverd set nothing.
func (n Node) ownSettings() (map[string]string, error) {
	main, err := pgconf.ReadSettings(n.MainFile())
	if err != nil {
		return nil, err
	}
	auto, err := n.AutoSettings()
	values := maps.Clone(builtIn)
	for _, layer := range []map[string]string{main, auto, n.Layout.Options} {
		maps.Copy(values, layer)
	}
	return values, err
}

// Displaced returns the settings of postgresql.auto.conf that would override failoverd's.
func (n Node) Displaced() (map[string]string, error) {
	values, err := n.AutoSettings()
	ours := n.Parameters(n.Settings)
	maps.DeleteFunc(values, func(name, value string) bool {
		_, set := ours[name]
		return !set && !slices.Contains(postgres.Replication, name) && (name != "synchronous_commit" || !n.Waits) &&
			!postgres.EndsRecovery(name, value)
	})
	return values, err
}

// Take puts a stopped instance on failoverd's configuration, and gives a primary the agent's role.
func (n Node) Take(ctx context.Context, displaced map[string]string, primary bool) error {
	if err := n.EditAuto(displaced, nil); err != nil {
		return err
	}
	if _, err := n.Configure(n.Settings); err != nil {
		return err
	}
	if !primary {
		return n.SetLatch()
	}
	// The agent makes a home later, if it can log in anywhere. That keeps the restart short.
	const shutOut = "no database is open"
	said, err := n.runSingleUser(ctx, forRoles,
		ifRole(model.AgentRole, "null", "create role "+model.AgentRole),
		"alter role "+model.AgentRole+" superuser login password null",
		ifRole(model.ReplicatorRole, "not null", "alter role "+model.ReplicatorRole+" password null"),
		fmt.Sprintf("select '%s' where not exists (select from pg_database where datallowconn and datname in ('%s', '%s', 'template1'))",
			shutOut, model.UsualDatabase, model.OwnDatabase))
	if err == nil && strings.Contains(said, shutOut) {
		_, err = n.runSingleUser(ctx, forRoles, admin.CreateOwnDatabase)
	}
	return err
}

// Roles belong to no database, so any will do for them. Single-user mode also enters those that are closed.
var (
	forRoles  = []string{"template0", "template1", model.UsualDatabase}
	forTables = []string{model.UsualDatabase, "template0", "template1"}
)

var errNoDatabase = errors.New("it has none of the databases")

func ifRole(role, is, statements string) string {
	return fmt.Sprintf("do $$ begin if to_regrole('%s') is %s then %s; end if; end $$", role, is, statements)
}

// runSingleUser runs statements, each of one line, on a stopped primary that no client can reach meanwhile.
// It uses the first of the databases that exists, and returns the rows as PostgreSQL prints them.
func (n Node) runSingleUser(ctx context.Context, databases []string, statements ...string) (rows string, err error) {
	if err := n.ClearLatch(); err != nil {
		return "", err
	}
	args := append([]string{"--single"}, n.Args()...)
	for _, setting := range []string{
		"exit_on_error=on", "synchronous_commit=local", "default_transaction_read_only=off", "search_path=pg_catalog",
		"statement_timeout=0", "default_transaction_isolation=read committed", "standard_conforming_strings=on",
		"session_preload_libraries=", "local_preload_libraries=",
		"password_encryption=scram-sha-256", "log_destination=stderr", "log_statement=none", "log_min_duration_statement=-1",
		"log_min_error_statement=panic", "log_checkpoints=off", "log_min_messages=warning", "lc_messages=C",
		// Its checkpoint must remove nothing that a standby with no slot still needs.
		"wal_keep_size=1TB",
	} {
		args = append(args, "-c", setting)
	}
	for _, database := range databases {
		cmd := pgbin.Command(ctx, n.BinDir, "postgres", append(slices.Clip(args), database)...)
		cmd.Env = slices.Concat(cmd.Env, n.Environment, []string{"LC_MESSAGES=C"})
		var said strings.Builder
		cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Join(statements, "\n")+"\n"), &said
		if output, err := cmd.Output(); err == nil {
			return string(output), nil
		} else if !strings.Contains(said.String(), fmt.Sprintf("database %q does not exist", database)) {
			return "", fmt.Errorf("postgres --single: %w: %s", err, strings.Join(strings.Fields(said.String()), " "))
		}
	}
	return "", fmt.Errorf("%w %s", errNoDatabase, strings.Join(databases, ", "))
}
