package logs

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/platform/disk"
)

// A daemon's log goes wherever its host sends it, and may quote a hook, a query or a row. So the daemon keeps
// a short copy with nothing but its own words, which can be sent to a stranger.

const (
	recentFile = "recent.log"
	// PostgresFile is where, in the state directory, the agent has PostgreSQL log.
	PostgresFile = "postgres.log"
	// tailBytes is how much of a log's end is read.
	tailBytes = 512 << 10
)

// plainKeys hold names and numbers. Any other value is cut where it begins to quote.
var plainKeys = strings.Fields("address agent cluster epoch healthy job of repository run server service step")

// Recent is a handler that keeps the copy.
type Recent struct {
	lines chan string
	attrs []slog.Attr
}

// NewRecent returns a handler, and the loop that writes its lines to a state directory until ctx ends.
func NewRecent(stateDir string) (Recent, func(context.Context)) {
	r := Recent{lines: make(chan string, 1000)}
	rotation := Rotation{File: filepath.Join(stateDir, recentFile), Limit: tailBytes, Keep: 1}
	write := func(line string) {
		// A full disk must not stop the daemon, and its real log has the line.
		if file, err := os.OpenFile(rotation.File, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
			_, _ = io.WriteString(file, line)
			_, _ = file.Close(), rotation.Rotate()
		}
	}
	return r, func(ctx context.Context) {
		for ctx.Err() == nil || len(r.lines) > 0 {
			select {
			case line := <-r.lines:
				write(line)
			case <-ctx.Done():
			}
		}
	}
}

// Enabled leaves out what is logged for debugging.
func (r Recent) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

// WithAttrs implements [slog.Handler].
func (r Recent) WithAttrs(attrs []slog.Attr) slog.Handler {
	return Recent{r.lines, slices.Concat(r.attrs, attrs)}
}

// WithGroup implements [slog.Handler].
func (r Recent) WithGroup(string) slog.Handler { return r }

// Handle never waits for the disk: it drops the line instead.
func (r Recent) Handle(_ context.Context, record slog.Record) error {
	line := fmt.Sprintf("%s %s %s", record.Time.UTC().Format(time.RFC3339Nano), record.Level, OwnWords(record.Message))
	for _, attr := range slices.AppendSeq(slices.Clip(r.attrs), record.Attrs) {
		value := attr.Value.String()
		switch {
		case attr.Key == "error", attr.Key == "because":
			value = OwnWords(value)
		case attr.Key == "detail" && strings.HasPrefix(record.Message, "the node is "):
			value = OwnWords(value)
		case attr.Value.Kind() != slog.KindString && attr.Value.Kind() != slog.KindAny && attr.Value.Kind() != slog.KindGroup:
		case !slices.Contains(plainKeys, attr.Key):
			value = OnlyCauses(value)
		}
		line += fmt.Sprintf(" %s=%.300q", attr.Key, value)
	}
	select {
	case r.lines <- line + "\n":
	default:
	}
	return nil
}

// Read returns the end of a member's logs, with no secret or row in them.
func Read(stateDir string) summary.Logs {
	rotation := Rotation{File: filepath.Join(stateDir, recentFile)}
	return summary.Logs{
		Daemon:   disk.Tail(rotation.Old(1), tailBytes) + disk.Tail(rotation.File, tailBytes),
		Postgres: postgresEvents(disk.Tail(filepath.Join(stateDir, PostgresFile), tailBytes)),
	}
}

var (
	// Whatever comes from a hook, a database, another server or the topology follows a colon or a quote.
	// The colon of a time or a port is none, and neither is that after a service's state, or before a node's warning.
	ownStart = regexp.MustCompile(`^(?:(?:starting|protected|degraded|failing-over|blocked|paused|down|see): )?` +
		`(?:[a-z0-9-]+: (?:PostgreSQL rejects|these parameters|its configuration) )?(?:\d:\d|\w'\w|[^:"'=\n` + "`" + `])*`)
	// The list is closed, so that what it finds says nothing but which of these it was.
	cause = regexp.MustCompile(`connection refused|connection reset|no route to host|no such host|` +
		`i/o timeout|handshake timeout|deadline exceeded|` +
		`[Pp]ermission denied|[Nn]o space left on device|no such file|does not exist|no server answers|` +
		`no leader|exit status \d{1,3}\b|signal: killed|` +
		`SQLSTATE [0-9A-Z]{5}\b|answered [1-5]\d\d\b|AccessDenied|NoSuchBucket`)
)

// OwnWords cuts a sentence where it begins to quote.
func OwnWords(text string) string {
	own := ownStart.FindString(text)
	if own == text {
		return text
	}
	return strings.TrimSpace(strings.TrimSpace(own) + " " + OnlyCauses(text[len(own):]))
}

// OnlyCauses keeps nothing of a text but the common causes of failure that it names.
func OnlyCauses(text string) string {
	causes := cause.FindAllString(text, -1)
	slices.Sort(causes)
	return "[" + strings.ReplaceAll(strings.Join(append([]string{"removed"}, slices.Compact(causes)...), "; "), ":", "") + "]"
}
