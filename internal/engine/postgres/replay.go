package postgres

import (
	"context"
	"os"
	"slices"
	"strings"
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

// WithoutCommands are the arguments for a start that runs no [OwnersCommand].
var WithoutCommands = []string{"-c", "restore_command=", "-c", "recovery_end_command="}

// StartedWithoutCommands reports whether the last start had the arguments [WithoutCommands].
func (i Instance) StartedWithoutCommands() bool {
	options, _ := os.ReadFile(i.Path("postmaster.opts"))
	return strings.Contains(string(options), strings.Join(WithoutCommands, `" "`)+`"`)
}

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
	case !slices.Contains([]string{"Lock", "BufferPin"}, kind) && event != "RecoveryConflictSnapshot" && event != "RecoveryConflictTablespace":
		return NoObstacle, nil
	}
	// Every transaction holds a lock on its own id. After a promotion there would be no startup process.
	_, err = s.conn.Exec(ctx, `select pg_terminate_backend(pid) from pg_stat_activity
		where backend_type = 'client backend' and pid <> pg_backend_pid() and pid in (select pid from pg_locks) and pg_is_in_recovery()`)
	return Query, err
}
