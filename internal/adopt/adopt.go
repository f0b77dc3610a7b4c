// Package adopt moves one PostgreSQL instance between its owner and failoverd.
//
// It needs no login: it reads the instance's files and its process, and runs its
// SQL in single-user mode during the one restart.
package adopt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/postgres"
)

// Node is an instance and what the cluster wants of it.
type Node struct {
	postgres.Instance
	Settings postgres.Settings
	// Layout is as the survey found it, and empty for a node that failoverd made or cloned.
	Layout api.Layout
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
func Inherited(custody api.Custody, node config.MemberName) *postgres.Inherited {
	if custody.Adopted == 0 {
		return nil
	}
	own := cloned(custody.Layouts[custody.Primary])
	own.Replaced = map[string]config.MemberName{}
	for name, layout := range custody.Layouts {
		if layout.Slot != "" {
			own.Replaced[layout.Slot] = name
		}
	}
	if layout, found := custody.Layouts[node]; found {
		replaced := own.Replaced
		own = inherited(layout)
		own.Replaced = replaced
	}
	return own
}

func cloned(primary api.Layout) *postgres.Inherited {
	settings := maps.Clone(primary.Settings)
	maps.DeleteFunc(settings, func(name, value string) bool { return slices.Contains(hostBound, name) && value != "*" })
	return &postgres.Inherited{Settings: settings}
}

func inherited(layout api.Layout) *postgres.Inherited {
	return &postgres.Inherited{Settings: layout.Settings, HBAFile: layout.HBAFile, IdentFile: layout.IdentFile, CAFile: layout.CAFile}
}

// builtIn are PostgreSQL's own defaults of the settings that are compared.
var builtIn = map[string]string{
	"port": "5432", "listen_addresses": "localhost", "wal_level": "replica", "max_wal_senders": "10", "max_replication_slots": "10",
	"hot_standby": "on", "wal_log_hints": "off", "restart_after_crash": "on", "ssl": "off",
}

// ownSettings returns what the instance would run with if failoverd set nothing.
func (n Node) ownSettings() (map[string]string, error) {
	main, err := postgres.ReadSettings(n.MainFile())
	if err != nil {
		return nil, err
	}
	auto, err := n.autoSettings()
	values := maps.Clone(builtIn)
	for _, layer := range []map[string]string{main, auto, n.Layout.Options} {
		maps.Copy(values, layer)
	}
	return values, err
}

func (n Node) autoSettings() (map[string]string, error) {
	values, err := postgres.ReadSettings(n.AutoFile())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return values, err
}

// Displaced returns the settings of postgresql.auto.conf that would override failoverd's.
func (n Node) Displaced() (map[string]string, error) {
	values, err := n.autoSettings()
	ours := n.Parameters(n.Settings)
	maps.DeleteFunc(values, func(name, _ string) bool {
		_, set := ours[name]
		return !set && !slices.Contains(postgres.Replication, name) && (name != "synchronous_commit" || !n.Waits)
	})
	return values, err
}

// editAuto takes settings out of postgresql.auto.conf and adds others.
func (n Node) editAuto(remove, add map[string]string) error {
	_, err := postgres.Edit(n.AutoFile(), func(text string) string {
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool {
			name, _ := postgres.ParseSetting(line)
			_, removed := remove[name]
			_, replaced := add[name]
			return removed || replaced
		})
		return postgres.Append(strings.Join(lines, ""), postgres.FormatParameters(add))
	})
	return err
}

// Take puts a stopped instance on failoverd's configuration, and gives a primary the agent's role.
func (n Node) Take(ctx context.Context, displaced map[string]string, primary bool) error {
	if err := n.editAuto(displaced, nil); err != nil {
		return err
	}
	if _, err := n.Configure(n.Settings); err != nil {
		return err
	}
	if !primary {
		return n.SetLatch()
	}
	return n.alone(ctx,
		ifRole(postgres.AgentRole, "null", "create role "+postgres.AgentRole),
		"alter role "+postgres.AgentRole+" superuser login password null",
		ifRole(postgres.ReplicatorRole, "not null", "alter role "+postgres.ReplicatorRole+" password null"))
}

func ifRole(role, is, statements string) string {
	return fmt.Sprintf("do $$ begin if to_regrole('%s') is %s then %s; end if; end $$", role, is, statements)
}

// alone runs statements, each of one line, on a stopped primary that no client can reach meanwhile.
func (n Node) alone(ctx context.Context, statements ...string) error {
	if err := n.ClearLatch(); err != nil {
		return err
	}
	args := append([]string{"--single"}, n.Args()...)
	for _, setting := range []string{
		"exit_on_error=on", "synchronous_commit=local", "default_transaction_read_only=off", "search_path=pg_catalog", "statement_timeout=0",
		"password_encryption=scram-sha-256", "log_destination=stderr", "log_statement=none", "log_min_duration_statement=-1",
		"log_min_error_statement=panic", "log_checkpoints=off",
		// Its checkpoint must remove nothing that a standby with no slot still needs.
		"wal_keep_size=1TB",
	} {
		args = append(args, "-c", setting)
	}
	cmd := postgres.Command(ctx, n.BinDir, "postgres", append(args, postgres.Database)...)
	cmd.Env = slices.Concat(cmd.Env, n.Environment, []string{"LC_MESSAGES=C"})
	var said strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Join(statements, "\n")+"\n"), &said
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("postgres --single: %w: %s", err, strings.Join(strings.Fields(said.String()), " "))
	}
	return nil
}
