package pgsession

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Whoever owns a table can have it run code as the role that uses it. So a name alone makes nothing failoverd's.
const (
	// HasOwnDatabase is true if [OwnDatabase] exists and is a superuser's.
	HasOwnDatabase = `exists (select from pg_database join pg_roles r on r.oid = datdba where datname = '` +
		model.OwnDatabase + `' and rolsuper)`
	// ForeignSchema is true if the schema failoverd, or something in it, is not a superuser's.
	ForeignSchema = `exists (select from pg_namespace n left join pg_class on relnamespace = n.oid and relname in ('heartbeat', 'drill') ` +
		`join pg_roles r on r.oid in (nspowner, relowner) where nspname = 'failoverd' and not rolsuper)`
	// HasHeartbeat is true if a superuser may use the table failoverd.heartbeat.
	HasHeartbeat = `(to_regclass('failoverd.heartbeat') is not null and not ` + ForeignSchema + `)`
)

// ErrNoHeartbeat is for a database of which [HasHeartbeat] is false.
var ErrNoHeartbeat = errors.New("there is no table failoverd.heartbeat that a superuser owns")

// CheckHeartbeat comes before a superuser's use of the table.
func CheckHeartbeat(ctx context.Context, conn *pgx.Conn) error {
	var has bool
	if err := conn.QueryRow(ctx, "select "+HasHeartbeat).Scan(&has); err != nil || has {
		return err
	}
	return ErrNoHeartbeat
}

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
	return OpenAny(ctx, t, model.UsualDatabase, model.OwnDatabase)
}

// OpenHome logs in to the home database. It tries the target's own first, which
// may be where an earlier session ended up, since PostgreSQL logs each refusal.
func OpenHome(ctx context.Context, t Target) (*pgx.Conn, error) {
	if t.Database == model.OwnDatabase {
		return OpenAny(ctx, t, model.OwnDatabase, model.UsualDatabase)
	}
	conn, err := OpenUsual(ctx, t)
	if err != nil || DatabaseOf(conn) == model.OwnDatabase {
		return conn, err
	}
	results, err := conn.PgConn().Exec(ctx, "select where "+HasOwnDatabase).ReadAll()
	if err == nil && results[0].CommandTag.RowsAffected() == 0 {
		return conn, nil
	}
	_ = conn.Close(ctx)
	return OpenAny(ctx, t, model.OwnDatabase, model.UsualDatabase)
}

// DatabaseOf names the database of a session.
func DatabaseOf(conn *pgx.Conn) string { return conn.Config().Database }
