// Package private starts a stopped data directory read-only, so that only this process can reach it, and it reaches nothing.
package private

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/procfs"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

const (
	// port only names a socket, by which nothing else looks for the instance.
	port = 1
	// idlePatience is how long a server that has replayed all its log gets to open.
	idlePatience = 5 * time.Second
	// replayPatience bounds a recovery.
	replayPatience = 6 * time.Hour
)

// Server is a running instance of that kind.
type Server struct {
	instance postgres.Instance
	server   *pgbin.Scratch
	logFile  string
}

// isolation go on the command line, where they win over postgresql.auto.conf.
func isolation(i postgres.Instance, dir string, timeline wal.Timeline) map[string]string {
	slots, _ := os.ReadDir(filepath.Join(i.DataDir, "pg_replslot"))
	settings := map[string]string{
		"listen_addresses": "", "port": strconv.Itoa(port), "ssl": "off",
		"unix_socket_directories": `"` + strings.ReplaceAll(i.SocketDir, `"`, `""`) + `"`, "unix_socket_permissions": "0700",
		"unix_socket_group": "",
		"hba_file":          filepath.Join(dir, "hba"),
		"ident_file":        filepath.Join(dir, "empty"), "external_pid_file": filepath.Join(dir, "pid"),

		"archive_mode": "off", "restore_command": "", "archive_cleanup_command": "", "recovery_end_command": "",
		"synchronous_standby_names": "", "primary_conninfo": "", "primary_slot_name": "", "max_logical_replication_workers": "0",
		"shared_preload_libraries": "", "session_preload_libraries": "", "local_preload_libraries": "",

		"hot_standby": "on", "recovery_target_timeline": strconv.Itoa(int(timeline)), "recovery_target_action": "shutdown",
		"recovery_min_apply_delay": "0",
		// No log is recycled, and reading changes no page behind the back of pg_rewind.
		"wal_keep_size": "1000TB", "wal_log_hints": "on",
		"wal_level": "logical", "max_replication_slots": strconv.Itoa(len(slots) + 256),

		"shared_buffers": "64MB", "huge_pages": "off", "dynamic_shared_memory_type": "mmap", "max_parallel_workers_per_gather": "0",
		"logging_collector": "off", "log_destination": "stderr", "log_min_messages": "warning", "lc_messages": "C",
	}
	version := i.Version()
	if version < 16 {
		settings["promote_trigger_file"] = ""
	}
	if version >= 17 {
		settings["sync_replication_slots"], settings["event_triggers"], settings["summarize_wal"] = "off", "off", "off"
	}
	if version >= 18 {
		settings["max_active_replication_origins"] = "256"
	}
	return settings
}

// Start starts a stopped instance with its own few files in dir.
func Start(ctx context.Context, i postgres.Instance, dir string, timeline wal.Timeline) (*Server, error) {
	own := i.FileSettings()
	i.ConfigFile, i.User = filepath.Join(dir, "empty"), cmp.Or(i.User, postgres.Superuser)
	if err := errors.Join(i.SetLatch(), os.MkdirAll(dir, 0o700), os.WriteFile(i.ConfigFile, nil, 0o600),
		os.WriteFile(filepath.Join(dir, "hba"), []byte("local all "+i.User+","+model.AgentRole+" trust\n"), 0o600)); err != nil {
		return nil, err
	}
	if err := errors.Join(dropZombiesLock(filepath.Join(i.DataDir, "postmaster.pid")),
		dropZombiesLock(filepath.Join(i.SocketDir, fmt.Sprintf(".s.PGSQL.%d.lock", port)))); err != nil {
		return nil, err
	}
	limits, err := i.LimitArgs(ctx)
	if err != nil {
		return nil, err
	}
	args := slices.Concat(i.Args(), limits, pgbin.SettingArgs(isolation(i, dir, timeline)))
	s := &Server{instance: i, logFile: filepath.Join(dir, "log")}
	log, err := os.Create(s.logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	postmaster := pgbin.Command(ctx, i.BinDir, "postgres", args...)
	if s.server, err = pgbin.Launch(postmaster, replayLibraries(ctx, i, own, args), log); err != nil {
		return nil, err
	}
	return s, nil
}

// replayLibraries returns the settings that preload those of an instance's libraries
// without which its log cannot be replayed. The others stay out, with their workers.
func replayLibraries(ctx context.Context, i postgres.Instance, own map[string]string, args []string) map[string]string {
	settings := map[string]string{"dynamic_library_path": cmp.Or(own["dynamic_library_path"], "$libdir")}
	needed := slices.DeleteFunc(pgbin.ParseLibraries(own["shared_preload_libraries"]), func(name string) bool {
		postmaster := pgbin.Command(ctx, i.BinDir, "postgres", slices.Concat(args, pgbin.SettingArgs(settings))...)
		return !pgbin.Libraries{name}.Try(postmaster).WritesWAL
	})
	if len(needed) == 0 {
		return nil
	}
	settings["shared_preload_libraries"] = needed.String()
	return settings
}

// dropZombiesLock removes the lock of a server that ended with its agent. Until
// init has reaped that, PostgreSQL takes it to be running.
func dropZombiesLock(file string) error {
	text, _ := os.ReadFile(file)
	first, _, _ := strings.Cut(string(text), "\n")
	pid, _ := strconv.Atoi(first)
	process, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	if stat, _ := process.Stat(); stat.State != "Z" {
		return nil
	}
	return os.Remove(file)
}

// Stop ends the server cleanly, which pg_rewind needs.
func (s *Server) Stop() {
	_ = s.server.Stop(context.Background()) // Its log and its control file say how it ended.
}

// Connect opens a superuser's connection to a database, or with no name to the one that holds failoverd's tables.
func (s *Server) Connect(ctx context.Context, database string) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	target := s.instance.Target(database)
	target.Port, target.Settings = port, map[string]string{
		// A transaction that the crash cut short holds its locks for good.
		"lock_timeout": "1s", "enable_seqscan": "off", "plan_cache_mode": "force_custom_plan", "client_encoding": "UTF8", "TimeZone": "UTC",
	}
	if database == "" {
		return postgres.Open(ctx, target, pgsession.OpenHome)
	}
	return postgres.Open(ctx, target, pgsession.Open)
}

// Await returns a connection once the server has replayed up to end.
func (s *Server) Await(ctx context.Context, end wal.LSN) (*pgx.Conn, error) {
	for deadline, idle := time.Now().Add(replayPatience), false; ; {
		conn, err := s.Connect(ctx, "")
		if err == nil {
			var done bool
			if err = conn.QueryRow(ctx, `select pg_last_wal_replay_lsn() >= $1::text::pg_lsn`, end.String()).Scan(&done); done {
				return conn, nil
			}
			err = errors.Join(cmp.Or(err, fmt.Errorf("it has not replayed up to %s", end)), conn.Close(ctx))
		}
		if log, _ := os.ReadFile(s.logFile); !idle &&
			(bytes.Contains(log, []byte("waiting for WAL")) || bytes.Contains(log, []byte("recovery has paused"))) {
			deadline, idle = time.Now().Add(idlePatience), true
		}
		if time.Now().After(deadline) {
			return nil, err
		}
		select {
		case <-s.server.Exited():
			return nil, fmt.Errorf("PostgreSQL stopped: %s", pgbin.LastComplaint(s.logFile))
		case <-time.After(50 * time.Millisecond):
		}
	}
}
