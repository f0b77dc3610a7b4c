package postgres

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// Control is what a data directory's control file says.
type Control struct {
	SystemID wal.SystemID
	// Timeline is the newest that the directory has checkpointed or recovered on.
	Timeline wal.Timeline
	// Redo is where recovery would begin.
	Redo wal.Position
	// Stopped is set after a clean stop. Shutdown is then, for a primary, where its last record begins.
	Stopped  bool
	Shutdown wal.LSN
	// MockNonce is the secret from which PostgreSQL makes up the salts of roles that have no password.
	MockNonce [32]byte
	// limits are the values of [limitLabels] that the log was written with.
	limits [len(limitLabels)]int
}

// Control reads the control file.
func (i Instance) Control(ctx context.Context) (Control, error) {
	output, err := pgbin.Run(ctx, i.BinDir, "pg_controldata", "-D", i.DataDir)
	if err != nil {
		return Control{}, fmt.Errorf("%s is neither empty nor a data directory: %w", i.DataDir, err)
	}
	if strings.Contains(strings.ToLower(output), "checksum does not match") {
		return Control{}, fmt.Errorf("the control file in %s is damaged, or not of the PostgreSQL version in %s", i.DataDir, i.BinDir)
	}
	fields := map[string]string{}
	for line := range strings.Lines(output) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSpace(value)
	}
	checkpointed, err1 := strconv.ParseUint(fields["Latest checkpoint's TimeLineID"], 10, 32)
	recovered, err2 := strconv.ParseUint(fields["Min recovery ending loc's timeline"], 10, 32)
	redo, err3 := wal.ParseLSN(fields["Latest checkpoint's REDO location"])
	checkpoint, err4 := wal.ParseLSN(fields["Latest checkpoint location"])
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return Control{}, fmt.Errorf("cannot understand pg_controldata's output for %s: %w", i.DataDir, err)
	}
	control := Control{
		SystemID: wal.SystemID(fields["Database system identifier"]),
		Timeline: wal.Timeline(max(checkpointed, recovered)),
		Redo:     wal.Position{Timeline: wal.Timeline(checkpointed), LSN: redo},
		Stopped:  strings.HasPrefix(fields["Database cluster state"], "shut down"),
	}
	nonce, _ := hex.DecodeString(fields["Mock authentication nonce"]) // Every supported version shows one.
	copy(control.MockNonce[:], nonce)
	if fields["Database cluster state"] == "shut down" {
		control.Shutdown = checkpoint
	}
	for at, limit := range limitLabels {
		control.limits[at], _ = strconv.Atoi(fields[limit.label]) // A limit that is not shown binds nothing.
	}
	return control, nil
}

// Reaches reports whether a stopped instance's log extends to a record's end
// on its own timeline.
func (i Instance) Reaches(ctx context.Context, control Control, end wal.LSN) (bool, error) {
	if end <= control.Redo.LSN {
		return true, nil
	}
	start := control.Redo.LSN
	if control.Redo.Timeline != control.Timeline {
		// Promoted, with no checkpoint since.
		lineage, err := i.Lineage(control.Timeline)
		if err != nil {
			return false, err
		}
		if start = lineage[len(lineage)-1].LSN; end <= start {
			return true, nil
		}
	}
	output, err := pgbin.Run(ctx, i.BinDir, "pg_waldump", "--quiet", "-p", i.Path("pg_wal"),
		"-t", strconv.Itoa(int(control.Timeline)), "-s", start.String(), "-e", end.String())
	_, exited := errors.AsType[*exec.ExitError](err)
	if exited && (strings.Contains(output, "error in WAL record") || strings.Contains(output, "could not find")) {
		return false, nil
	}
	return err == nil, err
}

// Lineage reads the history of one of the instance's timelines.
func (i Instance) Lineage(timeline wal.Timeline) (wal.Lineage, error) {
	if timeline == 1 {
		return wal.Lineage{{Timeline: 1}}, nil
	}
	history, err := os.ReadFile(i.Path("pg_wal", timeline.HistoryFile()))
	if err != nil {
		return nil, err
	}
	return wal.ParseHistory(timeline, string(history))
}

// ReserveTimeline makes the next promotion choose the given timeline.
// PostgreSQL takes the first number above its own that has no history file, so
// the skipped ones get an empty one. They stay, because a standby that follows
// asks for every number in between.
func (i Instance) ReserveTimeline(current, next wal.Timeline) error {
	for skipped := current + 1; skipped < next; skipped++ {
		file := i.Path("pg_wal", skipped.HistoryFile())
		if _, err := os.Stat(file); err == nil {
			continue
		}
		if err := durable.WriteFile(file, nil, i.fileMode()); err != nil {
			return err
		}
	}
	return nil
}

// ForgetTimeline removes what an interrupted promotion left: the next timeline's
// files, and its reservations. The instance must be stopped and its control file
// on an earlier timeline, which shows that nothing was ever committed on the next.
func (i Instance) ForgetTimeline(next wal.Timeline) error {
	entries, err := os.ReadDir(i.Path("pg_wal"))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), fmt.Sprintf("%08X", uint32(next))) {
			err = errors.Join(err, os.Remove(i.Path("pg_wal", entry.Name())))
		}
	}
	return errors.Join(err, i.DropReservations())
}

// DropReservations removes from a stopped instance the empty history files that
// no timeline comes after, since recovery would try to follow the last one and
// fail. The others stay: without them it would not find the log beyond the gap,
// of which a standby's control file may know nothing yet.
func (i Instance) DropReservations() error {
	entries, err := os.ReadDir(i.Path("pg_wal"))
	for _, entry := range slices.Backward(entries) {
		if !strings.HasSuffix(entry.Name(), ".history") {
			continue
		}
		if info, err := entry.Info(); err != nil || info.Size() > 0 {
			return err
		}
		if err := os.Remove(i.Path("pg_wal", entry.Name())); err != nil {
			return err
		}
	}
	return err
}

// Accepting reports whether the postmaster says that it takes writers' connections.
func (i Instance) Accepting(postmaster int) bool {
	const statusLine = 7
	content, _ := os.ReadFile(i.Path("postmaster.pid"))
	lines := strings.Split(string(content), "\n")
	return len(lines) > statusLine && lines[0] == strconv.Itoa(postmaster) && strings.TrimSpace(lines[statusLine]) == "ready"
}

// Complaint is [pgbin.LastComplaint] of the file to which the instance was started, or else of its logging collector's.
func (i Instance) Complaint(logFile string) string {
	said := pgbin.LastComplaint(logFile)
	// Each start removes this file. Its lines are a format and a path.
	current, _ := os.ReadFile(i.Path("current_logfiles"))
	for line := range strings.Lines(string(current)) {
		if _, file, found := strings.Cut(strings.TrimSuffix(line, "\n"), " "); found && said == "" {
			said = pgbin.LastComplaint(pgconf.Beside(i.AutoFile(), file))
		}
	}
	return said
}

// limitLabels are the settings of which a standby needs at least its primary's
// value, and what pg_controldata calls them.
var limitLabels = [...]struct{ name, label string }{
	{"max_connections", "max_connections setting"},
	{"max_worker_processes", "max_worker_processes setting"},
	{"max_wal_senders", "max_wal_senders setting"},
	{"max_prepared_transactions", "max_prepared_xacts setting"},
	{"max_locks_per_transaction", "max_locks_per_xact setting"},
}

// Limits gives the least value that a standby needs of each such setting.
func (c Control) Limits() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for at, limit := range limitLabels {
			if !yield(limit.name, c.limits[at]) {
				return
			}
		}
	}
}

// LimitArgs returns the arguments that let a latched instance start although its
// configuration has lowered a limit which its primary has not lowered yet.
func (i Instance) LimitArgs(ctx context.Context) ([]string, error) {
	if _, err := os.Stat(i.Latch()); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	control, err := i.Control(ctx)
	if err != nil {
		return nil, err
	}
	var args []string
	for name, needed := range control.Limits() {
		// If the configuration cannot be read, the start says why.
		if value, err := i.ConfiguredLimit(ctx, name); err == nil && value < needed {
			args = append(args, "-c", fmt.Sprintf("%s=%d", name, needed))
		}
	}
	return args, nil
}

// ConfiguredLimit is the value that the next start would read.
func (i Instance) ConfiguredLimit(ctx context.Context, name string) (int, error) {
	answer, _, _ := i.ask(ctx, append([]string{"-C", name}, i.Args()...))
	return strconv.Atoi(answer)
}

// ReadAtStart returns those of the parameters that only a restart changes.
func (i Instance) ReadAtStart(ctx context.Context, names []string) ([]string, error) {
	conn, err := i.Dial(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	return pgsession.Texts(ctx, conn, `select name from pg_settings where context = 'postmaster' and name = any ($1) order by name`, names)
}
