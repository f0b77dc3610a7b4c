package admin

import (
	"context"
	"slices"
	"syscall"
)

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
