// Package pgtest runs throwaway PostgreSQL servers for tests. When the test runs
// as root, the servers run as nobody. They listen only on a Unix socket.
package pgtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const (
	nobody = 65534
	// Port names every server's socket. Each has a directory of its own for it.
	Port = 5432
)

// Owner returns the user and group that servers run as.
func Owner() (uid, gid int) {
	if os.Geteuid() == 0 {
		return nobody, nobody
	}
	return os.Geteuid(), os.Getegid()
}

// Missing ends a test that lacks a program: as a failure in CI, else as a skip.
func Missing(t testing.TB, err error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(err)
	}
	t.Skip(err)
}

// BinDir returns the directory of PostgreSQL's programs.
func BinDir(t testing.TB) string {
	t.Helper()
	dir, err := pgbin.FindBinDir("")
	if err != nil {
		Missing(t, err)
	}
	return dir
}

// TempDir is like [testing.T.TempDir], but belongs to [Owner] and has a path
// short enough for a socket.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "pg")
	must.Do(t, err)
	t.Cleanup(func() { must.Do(t, os.RemoveAll(dir)) })
	uid, gid := Owner()
	must.Do(t, os.Chown(dir, uid, gid))
	return dir
}

// command prepares a program to run as [Owner]. A bare name is one of
// PostgreSQL's programs.
func command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	if !filepath.IsAbs(program) {
		program = filepath.Join(BinDir(t), program)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = "/", pgbin.Environment()
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// Run runs a [Command] and returns its output.
func Run(t testing.TB, program string, args ...string) string {
	t.Helper()
	output, err := command(t, program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output)
}

// Server is a data directory and the server on it.
type Server struct {
	// Superuser and Database are where its methods log in: postgres, unless a test changes them.
	Superuser, Database string
	DataDir, SocketDir  string
	t                   testing.TB
	running             bool
}

// At adopts a data directory, and stops its server when the test ends.
func At(t testing.TB, dataDir string) *Server {
	t.Helper()
	s := &Server{Superuser: "postgres", Database: "postgres", DataDir: dataDir, SocketDir: TempDir(t), t: t}
	t.Cleanup(s.Kill)
	return s
}

// Init makes a database with 1 MB segments, unless the arguments for initdb say
// otherwise. It keeps 1 GB of WAL and does not sync.
func Init(t testing.TB, initdbArgs ...string) *Server {
	t.Helper()
	s := At(t, filepath.Join(TempDir(t), "data"))
	Run(t, "initdb", append([]string{"-D", s.DataDir, "-U", "postgres", "-A", "trust", "-E", "UTF8",
		"--no-locale", "--no-sync", "--data-checksums", "--wal-segsize=1"}, initdbArgs...)...)
	s.Configure("fsync = off", "wal_keep_size = 1GB", "min_wal_size = 32MB", "max_wal_size = 1GB", "shared_buffers = 16MB", "autovacuum = off")
	return s
}

// Start makes a database with the given lines in its configuration and starts it.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := Init(t)
	s.Configure(settings...)
	s.Start()
	return s
}

// StartSmall is [Start] without the two template databases, which are two thirds
// of the files that a backup or a restore of it would copy.
func StartSmall(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := Start(t, settings...)
	s.Exec("UPDATE pg_database SET datistemplate = false", "DROP DATABASE template0", "DROP DATABASE template1")
	return s
}

// Configure appends lines to postgresql.conf.
func (s *Server) Configure(settings ...string) {
	s.t.Helper()
	file, err := os.OpenFile(filepath.Join(s.DataDir, "postgresql.conf"), os.O_APPEND|os.O_WRONLY, 0)
	must.Do(s.t, err)
	defer file.Close()
	_, err = fmt.Fprintln(file, strings.Join(settings, "\n"))
	must.Do(s.t, err)
}

// Start returns once the server accepts connections. The options are postgres's.
func (s *Server) Start(options ...string) {
	s.t.Helper()
	all := fmt.Sprintf("-c listen_addresses= -k %s -p %d %s", s.SocketDir, Port, strings.Join(options, " "))
	s.running = true
	if output, err := command(s.t, "pg_ctl", "start", "-w", "-D", s.DataDir, "-l", s.logPath(), "-o", all).CombinedOutput(); err != nil {
		s.running = false
		s.t.Fatalf("starting PostgreSQL: %v\n%s\n%s", err, output, s.log())
	}
}

// Stop shuts the server down cleanly.
func (s *Server) Stop() { s.stop("fast") }

// Kill ends the server as a crash would.
func (s *Server) Kill() { s.stop("immediate") }

func (s *Server) stop(mode string) {
	if s.running {
		s.running = false
		Run(s.t, "pg_ctl", "stop", "-w", "-D", s.DataDir, "-m", mode)
	}
}

// Standby clones the server and starts the clone as its streaming standby.
func (s *Server) Standby() *Server {
	s.t.Helper()
	standby := At(s.t, filepath.Join(TempDir(s.t), "data"))
	standby.Superuser, standby.Database = s.Superuser, s.Database
	Run(s.t, "pg_basebackup", "-d", s.DSN(s.Database), "-D", standby.DataDir, "-R", "-c", "fast", "--no-sync", "--no-manifest")
	standby.Start()
	return standby
}

func (s *Server) logPath() string { return filepath.Join(s.SocketDir, "log") }

// log returns what the server has logged.
func (s *Server) log() string {
	text, _ := os.ReadFile(s.logPath())
	return string(text)
}

// DSN is the superuser's connection string for a database.
func (s *Server) DSN(database string) string {
	user := s.Superuser
	if strings.Contains(user, " ") {
		user = "'" + user + "'"
	}
	return fmt.Sprintf("host=%s port=%d user=%s dbname=%s sslmode=disable", s.SocketDir, Port, user, database)
}

// Connect opens a superuser's session.
func (s *Server) Connect(ctx context.Context) (*pgx.Conn, error) {
	return pgx.Connect(ctx, s.DSN(s.Database))
}

// Exec runs each statement in a transaction of its own.
func (s *Server) Exec(statements ...string) {
	s.t.Helper()
	conn, err := s.Connect(s.t.Context())
	must.Do(s.t, err)
	defer conn.Close(s.t.Context())
	for _, statement := range statements {
		if _, err := conn.Exec(s.t.Context(), statement); err != nil {
			s.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// Value returns the one value that a query gives.
func Value[T any](s *Server, query string, args ...any) (value T) {
	s.t.Helper()
	conn, err := s.Connect(s.t.Context())
	must.Do(s.t, err)
	defer conn.Close(s.t.Context())
	if err := conn.QueryRow(s.t.Context(), query, args...).Scan(&value); err != nil {
		s.t.Fatalf("%s: %v", query, err)
	}
	return value
}

// Await waits until a query gives true.
func (s *Server) Await(query string, args ...any) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !Value[bool](s, query, args...); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("still false after a minute: %s\n%s", query, s.log())
		}
	}
}

// SwitchWAL completes the current segment of a primary, and returns the paths of
// its history files and of the complete segments on its timeline, in order.
func (s *Server) SwitchWAL() []string {
	s.t.Helper()
	// The message makes sure that there is something to switch away from.
	s.Exec("SELECT pg_logical_emit_message(false, 'pgtest', '')")
	last := Value[string](s, "SELECT pg_walfile_name(pg_switch_wal() - 1)")
	entries, err := os.ReadDir(filepath.Join(s.DataDir, "pg_wal"))
	must.Do(s.t, err)
	var paths []string
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasSuffix(name, ".history") || len(name) == len(last) && name[:8] == last[:8] && name <= last {
			paths = append(paths, filepath.Join(s.DataDir, "pg_wal", name))
		}
	}
	return paths
}
