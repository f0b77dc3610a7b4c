// Package admin is the SQL with which an agent watches a running instance and keeps it in its role.
package admin

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// Session is a superuser's connection over the instance's private socket. It is
// not safe for concurrent use.
type Session struct {
	instance postgres.Instance
	conn     *pgx.Conn
	// replication is open only on a standby, where SQL cannot tell the timeline.
	replication *pgconn.PgConn
	// hasHeartbeat is what the last look found.
	hasHeartbeat bool
	// beat is the last heartbeat that a standby could read. After a failure it is not read until nextBeat.
	beat     Beat
	nextBeat time.Time
}

// Connect opens a session with [postgres.Instance.DialAny].
func Connect(ctx context.Context, i postgres.Instance, others ...string) (*Session, error) {
	conn, err := i.DialAny(ctx, others...)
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
	return pgsession.Texts(ctx, s.conn, `select datname::text from pg_database where datallowconn order by oid limit 8`)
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

// Reload makes the instance read its configuration again.
func (s *Session) Reload(ctx context.Context) error {
	_, err := s.conn.Exec(ctx, `select pg_reload_conf()`)
	return err
}
