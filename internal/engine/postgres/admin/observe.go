package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// Observation is what a running instance says of itself.
type Observation struct {
	InRecovery bool
	// Position is the end of the flushed log, received or written.
	Position wal.Position
	// Replayed is how far a standby has applied it, always a record's end.
	Replayed wal.LSN
	// Streaming is set while a standby is connected to its upstream, by the process Receiver.
	Streaming bool
	Receiver  int
	// Paused is set while a standby's replay is.
	Paused bool
	// Heartbeat is the newest that a standby is known to have applied.
	Heartbeat Beat
	// Homeless is set if the session is not in the database that holds failoverd's tables, and another could be.
	Homeless bool
}

// Observe asks the instance where it stands.
func (s *Session) Observe(ctx context.Context) (Observation, error) {
	var o Observation
	var lsn, segment string
	err := s.conn.QueryRow(ctx, `
		select standby,
		       case when standby then coalesce(pg_last_wal_replay_lsn(), '0/0') else pg_current_wal_flush_lsn() end::text,
		       case when standby then '' else pg_walfile_name(pg_current_wal_flush_lsn()) end,
		       coalesce((select pid from pg_stat_wal_receiver where status = 'streaming'), 0),
		       case when standby then exists (select from pg_stat_activity where wait_event = 'RecoveryPause') else false end,
		       `+pgsession.HasHeartbeat+`,
		       exists (select from pg_database where datallowconn and datname <> current_database()
		               and datname = case when `+pgsession.HasOwnDatabase+` then '`+model.OwnDatabase+`' else '`+model.UsualDatabase+`' end)
		from pg_is_in_recovery() as standby`).Scan(&o.InRecovery, &lsn, &segment, &o.Receiver, &o.Paused, &s.hasHeartbeat, &o.Homeless)
	o.Streaming = o.Receiver != 0
	if err != nil {
		return o, err
	}
	if o.Replayed, err = wal.ParseLSN(lsn); err != nil {
		return o, err
	}
	if !o.InRecovery {
		s.closeReplication(ctx)
		timeline, err := strconv.ParseUint(segment[:8], 16, 32)
		o.Position = wal.Position{Timeline: wal.Timeline(timeline), LSN: o.Replayed}
		return o, err
	}
	if s.hasHeartbeat && time.Now().After(s.nextBeat) {
		// The table may be locked, also by a primary that has died since.
		var beat Beat
		if err := s.conn.QueryRow(ctx, `select stamp, epoch from failoverd.heartbeat`).Scan(&beat.Stamp, &beat.Epoch); err == nil {
			s.beat = beat
		} else if s.Broken() {
			return o, err
		} else if !errors.Is(err, pgx.ErrNoRows) {
			s.nextBeat = time.Now().Add(time.Second)
		}
	}
	o.Heartbeat = s.beat
	o.Position, err = s.standbyPosition(ctx)
	return o, err
}

// standbyPosition uses IDENTIFY_SYSTEM, which gives the timeline being replayed
// and the greater of what was received on it and what was replayed.
func (s *Session) standbyPosition(ctx context.Context) (wal.Position, error) {
	if s.replication == nil {
		conn, err := s.instance.DialReplication(ctx)
		if err != nil {
			return wal.Position{}, err
		}
		s.replication = conn.PgConn()
	}
	results, err := s.replication.Exec(ctx, "IDENTIFY_SYSTEM").ReadAll()
	if err != nil {
		s.closeReplication(ctx)
		return wal.Position{}, err
	}
	if len(results) != 1 || len(results[0].Rows) != 1 || len(results[0].Rows[0]) < 3 {
		return wal.Position{}, errors.New("IDENTIFY_SYSTEM returned no position")
	}
	row := results[0].Rows[0]
	timeline, err := strconv.ParseUint(string(row[1]), 10, 32)
	if err != nil {
		return wal.Position{}, fmt.Errorf("IDENTIFY_SYSTEM's timeline: %w", err)
	}
	lsn, err := wal.ParseLSN(string(row[2]))
	return wal.Position{Timeline: wal.Timeline(timeline), LSN: lsn}, err
}

// Heartbeat commits one row. Its column "at" is the host's wall clock, like the
// commit times in the log; "stamp" is the agent's clock, which never steps.
//
// If only the table is in the way, it commits without it and returns that trouble. An error is a failure to commit at all.
func (s *Session) Heartbeat(ctx context.Context, epoch fencing.Epoch, stamp time.Time) (trouble string, err error) {
	const beat = `insert into failoverd.heartbeat values (true, $1, clock_timestamp(), $2)
		on conflict (single) do update set epoch = excluded.epoch, at = excluded.at, stamp = excluded.stamp`
	const diskFull, diskFails = "53100", "58030"
	if !s.hasHeartbeat {
		_ = s.Install(ctx) // The upkeep reports its errors.
		err = pgsession.CheckHeartbeat(ctx, s.conn)
	}
	if err == nil {
		_, err = s.conn.Exec(ctx, beat, int64(epoch), stamp)
	}
	switch code := pgsession.Code(err); {
	case errors.Is(err, pgsession.ErrNoHeartbeat):
		trouble = err.Error()
	case slices.Contains([]pgsession.State{"", diskFull, diskFails}, code), s.Broken():
		return "", err
	case code == pgsession.LockNotAvailable:
		trouble = "it is locked" + s.lockers(ctx)
	default:
		trouble = pgsession.Brief(err)
	}
	// Only a commit that has written to the log waits for the disk.
	_, err = s.conn.Exec(ctx, `select pg_logical_emit_message(true, 'failoverd', '')`)
	return trouble, err
}

// lockers names the sessions that hold or await a lock on the heartbeat table. Of a
// statement it gives only the leading keywords, since the rest may hold users' data.
func (s *Session) lockers(ctx context.Context) string {
	// The lock may have gone meanwhile.
	found, _ := pgsession.Texts(ctx, s.conn, `
		select format('%s %s', coalesce('pid ' || l.pid, 'a prepared transaction'), case when bool_and(granted)
			then 'holds it' else 'waits for it' end) ||
		       coalesce(' (' || nullif(concat_ws(', ', nullif(application_name, ''),
		           upper(substring(query from
				'(?i)^\s*(vacuum\s+full|(?:vacuum|cluster|reindex|lock|alter|drop|truncate|copy|select|update|delete)\y)'
		           ))), '') || ')', '')
		from pg_locks l left join pg_stat_activity a on a.pid = l.pid
		where relation = to_regclass('failoverd.heartbeat') and database = (select oid from pg_database where datname = current_database())
		  and l.pid is distinct from pg_backend_pid()
		group by l.pid, application_name, query order by bool_and(granted) desc, l.pid limit 4`)
	if len(found) == 0 {
		return ""
	}
	return ": " + strings.Join(found, ", ")
}

// Beat is a heartbeat, as a standby has applied it.
type Beat struct {
	Stamp time.Time
	Epoch fencing.Epoch
}
