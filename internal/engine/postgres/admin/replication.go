package admin

import (
	"context"
	"errors"
	"slices"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// Unwaiting names the file whose synchronous_commit keeps commits from waiting
// for a standby, or nothing. The session's own value hides the server's.
func (s *Session) Unwaiting(ctx context.Context) (file string, err error) {
	var value string
	err = s.conn.QueryRow(ctx, `select sourcefile, setting from pg_file_settings
		where lower(name) = 'synchronous_commit' order by seqno desc limit 1`).Scan(&file, &value)
	if errors.Is(err, pgx.ErrNoRows) || (err == nil && postgres.WaitingCommit(value) == value) {
		return "", nil
	}
	return file, err
}

// Sender is a standby's connection, as its primary sees it.
type Sender struct {
	Node    model.MemberName
	Flushed wal.LSN
	// Awaited is set if it can release commits.
	Awaited bool
}

// Senders returns the standbys that stream, and the synchronous_standby_names in effect.
func (s *Session) Senders(ctx context.Context) (senders []Sender, awaiting string, err error) {
	if err := s.conn.QueryRow(ctx, `select current_setting('synchronous_standby_names')`).Scan(&awaiting); err != nil {
		return nil, "", err
	}
	rows, _ := s.conn.Query(ctx, `select application_name, (flush_lsn - '0/0')::bigint, sync_priority > 0
		from pg_stat_replication where flush_lsn is not null`)
	senders, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Sender])
	return senders, awaiting, err
}

// OldestWaiter identifies the oldest commit that waits for a standby. It is empty if none does.
func (s *Session) OldestWaiter(ctx context.Context) (xid string, err error) {
	err = s.conn.QueryRow(ctx, `select coalesce((select backend_xid::text from pg_stat_activity
		where wait_event = 'SyncRep' and backend_xid is not null order by age(backend_xid) desc limit 1), '')`).Scan(&xid)
	return xid, err
}

// Settled reports whether a standby has no upstream, and has run out of log to replay.
func (s *Session) Settled(ctx context.Context) (settled bool, err error) {
	err = s.conn.QueryRow(ctx, `
		select current_setting('primary_conninfo') = '' and not exists (select from pg_stat_wal_receiver)
		   and exists (select from pg_stat_activity where backend_type = 'startup'
		   	and wait_event = 'RecoveryRetrieveRetryInterval')`).Scan(&settled)
	return settled, err
}

// Obstacle is what holds a standby's replay up.
type Obstacle int

// The obstacles that would otherwise last for ever.
const (
	NoObstacle Obstacle = iota
	// Query is a client's transaction, with which the log conflicts.
	Query
	// OwnersCommand is restore_command or recovery_end_command.
	OwnersCommand
)

// ClearReplay says what holds the replay up, and resumes one that is paused. If it is a query, it ends every client's transaction.
// PostgreSQL does not tell which of them conflict, and reads no new max_standby_streaming_delay while it waits.
func (s *Session) ClearReplay(ctx context.Context) (Obstacle, error) {
	var kind, event string
	err := s.conn.QueryRow(ctx, `select coalesce(max(wait_event_type), ''), coalesce(max(wait_event), '')
		from pg_stat_activity where backend_type = 'startup'`).Scan(&kind, &event)
	switch {
	case err != nil:
		return NoObstacle, err
	case event == "RecoveryPause":
		_, err = s.conn.Exec(ctx, `select pg_wal_replay_resume()`)
		return NoObstacle, err
	case event == "RestoreCommand", event == "RecoveryEndCommand":
		return OwnersCommand, nil
	case !slices.Contains([]string{"Lock", "BufferPin"}, kind) &&
		event != "RecoveryConflictSnapshot" && event != "RecoveryConflictTablespace":
		return NoObstacle, nil
	}
	// Every transaction holds a lock on its own id. After a promotion there would be no startup process.
	_, err = s.conn.Exec(ctx, `select pg_terminate_backend(pid) from pg_stat_activity
		where backend_type = 'client backend' and pid <> pg_backend_pid() and pid in (select pid from pg_locks) and pg_is_in_recovery()`)
	return Query, err
}

// EndReceiver ends a standby's wait for its upstream, in which it does not look into pg_wal. It connects again by itself.
func (s *Session) EndReceiver(ctx context.Context) error {
	var pid int
	err := s.conn.QueryRow(ctx, `select coalesce(max(pid), 0) from pg_stat_activity where backend_type = 'walreceiver'`).Scan(&pid)
	if err != nil || pid <= 1 {
		return err
	}
	// pg_terminate_backend does not reach this kind of process.
	return syscall.Kill(pid, syscall.SIGTERM)
}
