package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/pgsession"
	"github.com/failoverd/failoverd/internal/wal"
)

// Session is a superuser's connection over the instance's private socket. It is
// not safe for concurrent use.
type Session struct {
	instance Instance
	conn     *pgx.Conn
	// replication is open only on a standby, where SQL cannot tell the timeline.
	replication *pgconn.PgConn
}

// target is the agent's login to a database.
func (i Instance) target(database string) pgsession.Target {
	return pgsession.Target{
		Host: i.SocketDir, Port: i.Address.Port(), User: cmp.Or(i.User, Superuser), Database: database,
		Name: "failoverd", Superuser: true, Version: i.Version(),
		// The agent's own commits wait for no standby.
		Settings: map[string]string{"synchronous_commit": "local"},
	}
}

// open logs in with a function of [pgsession]. If the owner has closed the superuser's login, it uses [AgentRole].
func open(ctx context.Context, t pgsession.Target, with func(context.Context, pgsession.Target) (*pgx.Conn, error)) (*pgx.Conn, error) {
	conn, err := with(ctx, t)
	if pgsession.Rejected(err) && !pgsession.Barred(err) && !pgsession.Full(err) && t.User != AgentRole {
		t.User = AgentRole
		if conn, err := with(ctx, t); err == nil || pgsession.Barred(err) {
			return conn, err
		}
	}
	return conn, err
}

// Dial opens a superuser's connection to the database that holds failoverd's tables.
func (i Instance) Dial(ctx context.Context) (*pgx.Conn, error) {
	return open(ctx, i.target(i.Home), pgsession.OpenHome)
}

// DialDatabase opens a superuser's connection to a database.
func (i Instance) DialDatabase(ctx context.Context, database string) (*pgx.Conn, error) {
	return open(ctx, i.target(database), pgsession.Open)
}

// Connect opens a session.
func (i Instance) Connect(ctx context.Context) (*Session, error) {
	conn, err := i.Dial(ctx)
	if err != nil {
		return nil, err
	}
	return &Session{instance: i, conn: conn}, nil
}

// Close ends the session.
func (s *Session) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.conn.Close(ctx)
	s.closeReplication(ctx)
}

// Broken reports whether the session can no longer be used.
func (s *Session) Broken() bool { return s.conn.IsClosed() }

func (s *Session) closeReplication(ctx context.Context) {
	if s.replication != nil {
		_ = s.replication.Close(ctx)
		s.replication = nil
	}
}

// Observation is what a running instance says of itself.
type Observation struct {
	InRecovery bool
	// Position is the end of the flushed log, received or written.
	Position wal.Position
	// Replayed is how far a standby has applied it, always a record's end.
	Replayed wal.LSN
	// Streaming is set while a standby is connected to its upstream.
	Streaming bool
	// Heartbeat is the stamp in the newest heartbeat that a standby has applied.
	Heartbeat      time.Time
	HeartbeatEpoch fencing.Epoch
}

// Observe asks the instance where it stands.
func (s *Session) Observe(ctx context.Context) (Observation, error) {
	var o Observation
	var lsn, segment string
	var hasHeartbeat bool
	err := s.conn.QueryRow(ctx, `
		select standby,
		       case when standby then coalesce(pg_last_wal_replay_lsn(), '0/0') else pg_current_wal_flush_lsn() end::text,
		       case when standby then '' else pg_walfile_name(pg_current_wal_flush_lsn()) end,
		       exists (select from pg_stat_wal_receiver where status = 'streaming'),
		       to_regclass('failoverd.heartbeat') is not null
		from pg_is_in_recovery() as standby`).Scan(&o.InRecovery, &lsn, &segment, &o.Streaming, &hasHeartbeat)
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
	if hasHeartbeat {
		err := s.conn.QueryRow(ctx, `select stamp, epoch from failoverd.heartbeat`).Scan(&o.Heartbeat, &o.HeartbeatEpoch)
		if err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return o, err
		}
	}
	o.Position, err = s.standbyPosition(ctx)
	return o, err
}

// standbyPosition uses IDENTIFY_SYSTEM, which gives the timeline being replayed
// and the greater of what was received on it and what was replayed.
func (s *Session) standbyPosition(ctx context.Context) (wal.Position, error) {
	if s.replication == nil {
		target := s.instance.target("")
		target.Settings["replication"] = "true"
		conn, err := open(ctx, target, pgsession.Open)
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

// Promote asks a standby to finish replaying and take writes. It does not wait.
func (s *Session) Promote(ctx context.Context) error {
	_, err := s.conn.Exec(ctx, `select pg_promote(false)`)
	return err
}
