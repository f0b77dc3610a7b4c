package pgsession

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// The home of failoverd's tables and grants is [OwnDatabase] if that exists, and
// otherwise [UsualDatabase]. A primary's agent makes the first if the second will not do.
const (
	UsualDatabase = "postgres"
	OwnDatabase   = "failoverd_system"
)

// OpenAny logs in to the first of the databases that exists and admits the role.
// If none does, the error is that of the first which exists.
func OpenAny(ctx context.Context, t Target, databases ...string) (conn *pgx.Conn, failure error) {
	for _, t.Database = range databases {
		conn, err := Open(ctx, t)
		if !Barred(err) {
			return conn, err
		} else if failure == nil || Code(failure) == NoSuchDatabase {
			failure = err
		}
	}
	return nil, failure
}

// OpenUsual logs in to [UsualDatabase], or to [OwnDatabase] if that stands in for it.
func OpenUsual(ctx context.Context, t Target) (*pgx.Conn, error) {
	return OpenAny(ctx, t, UsualDatabase, OwnDatabase)
}

// OpenHome logs in to the home database. It tries the target's own first, which
// may be where an earlier session ended up, since PostgreSQL logs each refusal.
func OpenHome(ctx context.Context, t Target) (*pgx.Conn, error) {
	if t.Database == OwnDatabase {
		return OpenAny(ctx, t, OwnDatabase, UsualDatabase)
	}
	conn, err := OpenUsual(ctx, t)
	if err != nil || DatabaseOf(conn) == OwnDatabase {
		return conn, err
	}
	results, err := conn.PgConn().Exec(ctx, "select from pg_database where datname = '"+OwnDatabase+"'").ReadAll()
	if err == nil && results[0].CommandTag.RowsAffected() == 0 {
		return conn, nil
	}
	_ = conn.Close(ctx)
	return OpenAny(ctx, t, OwnDatabase, UsualDatabase)
}

// DatabaseOf names the database of a session.
func DatabaseOf(conn *pgx.Conn) string { return conn.Config().Database }
