package postgres

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// Session is a superuser's connection over the instance's private socket. It is
// not safe for concurrent use.
type Session struct {
	instance Instance
	conn     *pgx.Conn
	// replication is open only on a standby, where SQL cannot tell the timeline.
	replication *pgconn.PgConn
	// hasHeartbeat is what the last look found.
	hasHeartbeat bool
	// beat is the last heartbeat that a standby could read. After a failure it is not read until nextBeat.
	beat     Beat
	nextBeat time.Time
}

// Target is the agent's login to a database.
func (i Instance) Target(database string) pgsession.Target {
	return pgsession.Target{
		Host: i.SocketDir, Port: i.Address.Port(), User: cmp.Or(i.User, Superuser), Database: database,
		Name: "failoverd", Superuser: true, Version: i.Version(),
		// The agent's own commits wait for no standby.
		Settings: map[string]string{"synchronous_commit": "local"},
	}
}

// Open logs in with a function of [pgsession]. If the owner has closed the superuser's login, it uses [AgentRole].
func Open(ctx context.Context, t pgsession.Target, with func(context.Context, pgsession.Target) (*pgx.Conn, error)) (*pgx.Conn, error) {
	conn, err := with(ctx, t)
	if pgsession.Rejected(err) && !pgsession.Barred(err) && !pgsession.Full(err) && t.User != model.AgentRole {
		t.User = model.AgentRole
		if conn, err := with(ctx, t); err == nil || pgsession.Barred(err) {
			return conn, err
		}
	}
	return conn, err
}

// Dial opens a superuser's connection to the database that holds failoverd's tables.
func (i Instance) Dial(ctx context.Context) (*pgx.Conn, error) {
	return Open(ctx, i.Target(i.Home), pgsession.OpenHome)
}

// DialDatabase opens a superuser's connection to a database.
func (i Instance) DialDatabase(ctx context.Context, database string) (*pgx.Conn, error) {
	return Open(ctx, i.Target(database), pgsession.Open)
}

// Connect opens a session, which waits for no lock. If there is no home, it is in one of the other databases.
func (i Instance) Connect(ctx context.Context, others ...string) (*Session, error) {
	target := i.Target(i.Home)
	target.Settings["lock_timeout"] = "100ms"
	conn, err := Open(ctx, target, pgsession.OpenHome)
	if pgsession.Barred(err) {
		conn, err = Open(ctx, target, func(ctx context.Context, t pgsession.Target) (*pgx.Conn, error) {
			return pgsession.OpenAny(ctx, t, append([]string{"template1"}, others...)...)
		})
	}
	if err != nil {
		return nil, err
	}
	return &Session{instance: i, conn: conn}, nil
}

// Database names the one that the session is in.
func (s *Session) Database() string { return pgsession.DatabaseOf(s.conn) }

// AtHome reports whether that is one in which failoverd keeps its tables.
func (s *Session) AtHome() bool {
	return s.Database() == model.UsualDatabase || s.Database() == model.OwnDatabase
}

// OpenDatabases names some databases that take connections.
func (s *Session) OpenDatabases(ctx context.Context) ([]string, error) {
	rows, _ := s.conn.Query(ctx, `select datname::text from pg_database where datallowconn order by oid limit 8`)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

func (i Instance) dialReplication(ctx context.Context) (*pgx.Conn, error) {
	target := i.Target("")
	target.Settings["replication"] = "true"
	return Open(ctx, target, pgsession.Open)
}

// Answers reports whether the server starts a process and takes a login, into no database.
func (i Instance) Answers(ctx context.Context) bool {
	conn, err := i.dialReplication(ctx)
	if err == nil {
		_ = conn.Close(ctx)
	}
	return err == nil || pgsession.Rejected(err)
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

// Promote asks a standby to finish replaying and take writes. It does not wait.
func (s *Session) Promote(ctx context.Context) error {
	_, err := s.conn.Exec(ctx, `select pg_promote(false)`)
	return err
}
