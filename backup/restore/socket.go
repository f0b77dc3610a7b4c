package restore

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/postgres"
)

// A copy listens only on a socket in its own directory, so its port cannot clash.
const (
	port       = 5432
	socketFile = "/.s.PGSQL.5432"
)

// fitsSocket reports whether clients can name dir as their host, on any port.
// An address holds 103 bytes on macOS and 107 on Linux.
func fitsSocket(dir string) bool {
	return len(dir+"/.s.PGSQL.65535") <= 103 && !strings.Contains(dir, ",")
}

func aliasOf(dir string) string {
	sum := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("/tmp/failoverd-socket-%x", sum[:8])
}

// socketAlias returns dir, or a link to it if clients cannot use its name.
func socketAlias(dir string) (string, error) {
	alias := aliasOf(dir)
	if fitsSocket(dir) {
		return dir, nil
	}
	removeAlias(dir)
	return alias, os.Symlink(dir, alias)
}

func removeAlias(dir string) {
	if target, _ := os.Readlink(aliasOf(dir)); target == dir {
		_ = os.Remove(aliasOf(dir))
	}
}

// sessionSettings undo what ALTER DATABASE and ALTER ROLE may have set, and keep
// the database's own triggers and libraries from running.
func (j *job) sessionSettings() map[string]string {
	settings := map[string]string{
		"statement_timeout": "0", "lock_timeout": "0", "idle_session_timeout": "0", "default_transaction_read_only": "off",
		"session_preload_libraries": "", "local_preload_libraries": "", "session_replication_role": "replica",
	}
	if j.summary.Backup.PostgresVersion >= 17 {
		settings["event_triggers"], settings["transaction_timeout"] = "off", "0"
	}
	return settings
}

// connect opens a superuser's session on the copy.
func (j *job) connect(ctx context.Context, database string) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig("host=/ sslmode=disable target_session_attrs=any connect_timeout=60")
	if err != nil {
		return nil, err
	}
	config.Host, config.Port, config.Fallbacks = j.dir, port, nil
	config.User, config.Database, config.RuntimeParams = postgres.Superuser, database, j.sessionSettings()
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) {
		dir, err := os.Open(j.dir)
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		name, err := shortName(dir)
		if err != nil {
			return nil, err
		}
		return new(net.Dialer).DialContext(ctx, "unix", name+socketFile)
	}
	return pgx.ConnectConfig(ctx, config)
}
