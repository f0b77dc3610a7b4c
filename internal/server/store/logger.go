package store

import (
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// newLogger passes Raft's warnings on, at most ten in ten seconds: it repeats
// them for as long as a peer is away.
func newLogger(log *slog.Logger) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Level: hclog.Warn, DisableTime: true, Output: &logWriter{log: log}})
}

type logWriter struct {
	log   *slog.Logger
	mu    sync.Mutex
	since time.Time
	lines int
}

func (w *logWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	if time.Since(w.since) > 10*time.Second {
		w.since, w.lines = time.Now(), 0
	}
	w.lines++
	quiet := w.lines > 10
	w.mu.Unlock()
	if _, message, _ := strings.Cut(string(line), "] "); !quiet {
		w.log.Warn("raft: " + strings.TrimSpace(message))
	}
	return len(line), nil
}
