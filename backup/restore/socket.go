package restore

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// A copy listens only on a socket in its own directory, so its port cannot clash.
const (
	port       = 5432
	socketFile = "/.s.PGSQL.5432"
)

const loginTimeout = time.Minute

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

// target is the superuser's way into a database of the copy.
func (j *job) target(database string) pgsession.Target {
	return pgsession.Target{
		Host: j.dir, Port: port, User: j.result.Superuser, Database: database, Dial: j.dial,
		Name: "failoverd restore", Superuser: true, Version: j.summary.Backup.PostgresVersion,
	}
}

// connect opens a superuser's session on the copy.
func (j *job) connect(ctx context.Context, database string) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	return pgsession.Open(ctx, j.target(database))
}

func (j *job) dial(ctx context.Context, _, _ string) (net.Conn, error) {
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
