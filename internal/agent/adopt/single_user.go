package adopt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
)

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
