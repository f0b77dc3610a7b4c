package inspect

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// visitLimit is less than the 5 s for which DROP DATABASE, and a copy of a database, wait for other sessions to leave.
const visitLimit = 4 * time.Second

// listedDatabase is a row of pg_database.
type listedDatabase struct {
	OID  uint32
	Name string
	// Open is set if it takes connections.
	Open bool
	// Busy is set while it is being copied, moved or dropped. A login would then wait, and no timeout could free its slot.
	Busy bool
	// Writes changes when its rows or catalogs have. It is negative if they are not counted.
	Writes int64
}

var errBusy = errors.New("it is being copied, moved or dropped")

// listDatabases leaves out those that are half dropped.
func listDatabases(ctx context.Context, conn *pgx.Conn) ([]listedDatabase, error) {
	rows, _ := conn.Query(ctx, `
		select oid, datname::text, datallowconn,
		       oid in (select objid from pg_locks where locktype = 'object' and classid = 'pg_database'::regclass
		               and mode in ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')),
		       case when current_setting('track_counts')::boolean
		            then pg_stat_get_db_tuples_inserted(oid) + pg_stat_get_db_tuples_updated(oid)
		            	+ pg_stat_get_db_tuples_deleted(oid) else -1 end
		from pg_database where datconnlimit <> -2 order by datname`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[listedDatabase])
}

// look calls with in a session that fails where it would have to wait for a lock. An empty database is failoverd's home.
func look(ctx context.Context, i postgres.Instance, database string, with func(*pgx.Conn) error) (err error) {
	var conn *pgx.Conn
	if database == "" {
		conn, err = i.Dial(ctx)
	} else {
		conn, err = postgres.Open(ctx, i.Target(database), pgsession.Open)
	}
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// The server must stop working for a client that has run out of time.
	if _, err := conn.Exec(ctx, `set lock_timeout = '1ms'; set client_connection_check_interval = '500ms'`); err != nil {
		return err
	}
	return with(conn)
}

// visit is a look at one database that takes no longer than [visitLimit]. The zero one is failoverd's home.
func visit(ctx context.Context, i postgres.Instance, database listedDatabase, with func(context.Context, *pgx.Conn) error) error {
	if database.Busy {
		return errBusy
	}
	ctx, cancel := context.WithTimeout(ctx, visitLimit)
	defer cancel()
	return look(ctx, i, database.Name, func(conn *pgx.Conn) error { return with(ctx, conn) })
}

// allDatabases lists them in a session of its own, so that a look at each holds only one connection.
func allDatabases(ctx context.Context, i postgres.Instance) (all []listedDatabase, err error) {
	err = visit(ctx, i, listedDatabase{}, func(ctx context.Context, conn *pgx.Conn) error {
		all, err = listDatabases(ctx, conn)
		return err
	})
	return all, err
}
