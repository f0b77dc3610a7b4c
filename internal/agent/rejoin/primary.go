package rejoin

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
)

// askTimeout bounds all that one pass asks of the primary.
const askTimeout = 5 * time.Second

// ask runs a function on the primary, if that writes on the service's timeline.
func (n Node) ask(ctx context.Context, question func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	conn, err := pgsession.OpenHome(ctx, pgsession.Target{
		Conninfo: n.Primary, Database: n.Instance.Home, Name: "failoverd rejoin", Settings: map[string]string{"statement_timeout": "2s"},
	})
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var system wal.SystemID
	var segment string
	if err := conn.QueryRow(ctx, `select system_identifier::text, pg_walfile_name(pg_current_wal_insert_lsn())
		from pg_control_system()`).Scan(&system, &segment); err != nil {
		return err
	}
	if timeline := n.Lineage.Current(); system != n.SystemID || !strings.HasPrefix(segment, fmt.Sprintf("%08X", uint32(timeline))) {
		return fmt.Errorf("it writes %s of the database %s, not timeline %d of %s", segment, system, timeline, n.SystemID)
	}
	return question(ctx, conn)
}

// reachPrimary also returns the file of the heartbeat table.
func (n Node) reachPrimary(ctx context.Context) (file xlog.File, err error) {
	err = n.ask(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `
			select dattablespace, d.oid, coalesce((select relfilenode from pg_class c join pg_namespace n on n.oid = relnamespace
			                                       where (nspname, relname) = ('failoverd', 'heartbeat')), 0)
			from pg_database d where datname = current_database()`).Scan(&file.Tablespace, &file.Database, &file.Number)
	})
	return file, err
}

// source is the connection string for pg_rewind, whose rights are in the database that holds failoverd's tables.
func (n Node) source(ctx context.Context) (conninfo string, err error) {
	err = n.ask(ctx, func(_ context.Context, conn *pgx.Conn) error {
		conninfo = n.Primary + pgsession.Program("failoverd rewind") + " " + pgsession.Keyword("dbname", pgsession.DatabaseOf(conn))
		return nil
	})
	return conninfo, err
}

// checkpoint succeeds once the primary's control file shows its timeline. Before
// that, the pg_rewind of PostgreSQL 15 sees nothing to rewind. A checkpoint goes
// on when the request for it times out.
func (n Node) checkpoint(ctx context.Context) error {
	return n.ask(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var timeline wal.Timeline
		if err := conn.QueryRow(ctx, `select timeline_id from pg_control_checkpoint()`).Scan(&timeline); err != nil ||
			timeline == n.Lineage.Current() {
			return err
		}
		_, err := conn.Exec(ctx, `checkpoint`)
		return err
	})
}

// Need is the place from which a standby must get more log.
type Need struct {
	At wal.LSN
	// Gone is set if the primary has written past it and no longer has it.
	Gone bool
}

// Need looks for the end of a standby's own log, from a record's end on, or from
// where its recovery begins if that is zero. Then it asks the primary for the rest.
func (n Node) Need(ctx context.Context, from wal.LSN) (need Need, err error) {
	if from == 0 {
		if from, err = n.recoveryStart(ctx); err != nil {
			return need, err
		}
	}
	log, err := xlog.Open(n.Instance.WALFile(""), n.Lineage)
	if err != nil {
		return need, err
	}
	if need.At, err = log.Read(ctx, from, func(xlog.Record) {}); err != nil {
		return need, err
	}
	err = n.ask(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `select pg_current_wal_flush_lsn() > $1::text::pg_lsn
			and (pg_stat_file('pg_wal/' || $2, true)).size is null`,
			(log.Floor(need.At) + log.SegmentSize).String(), log.Name(need.At)).Scan(&need.Gone)
	})
	return need, err
}

func (n Node) recoveryStart(ctx context.Context) (wal.LSN, error) {
	var start string
	if label, err := os.ReadFile(n.Instance.Path(labelFile)); err == nil {
		if _, err := fmt.Sscanf(string(label), "START WAL LOCATION: %s", &start); err != nil {
			return 0, fmt.Errorf("%s is damaged: %w", n.Instance.Path(labelFile), err)
		}
		return wal.ParseLSN(start)
	}
	control, err := n.Instance.Control(ctx)
	return control.Redo.LSN, err
}
