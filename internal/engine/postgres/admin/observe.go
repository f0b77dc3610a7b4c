package admin

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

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
