package reconcile

import (
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/peer/lease"
)

func TestLogThatArrivesShowsAPrimaryAliveOnlyIfItFits(t *testing.T) {
	var s stream
	for _, step := range []struct {
		what               string
		receiver           int
		received, replayed wal.LSN
		alive              bool
	}{
		{"a new connection", 7, 100, 90, false},
		{"log that may be another history's", 7, 200, 100, false},
		{"some of it is replayed", 7, 300, 150, true},
		{"the replay is held up", 7, 400, 150, true},
		{"only the replay goes on", 7, 400, 300, false},
		{"another connection", 8, 500, 400, false},
		{"none", 0, 600, 600, false},
	} {
		observed := admin.Observation{
			Streaming: step.receiver != 0, Receiver: step.receiver, Position: wal.Position{LSN: step.received}, Replayed: step.replayed,
		}
		if got := s.advance(observed); got != step.alive {
			t.Errorf("%s: got %v", step.what, got)
		}
	}
}

func TestWhatIsReceivedIsReadableOnlyOnceItIsReplayed(t *testing.T) {
	began := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	observed := admin.Observation{Streaming: true, Position: wal.Position{Timeline: 1, LSN: 200}, Replayed: 100}
	observed.Heartbeat.Stamp = began.Add(-time.Second)
	var s standby
	var last lease.Sighting
	s.advance(observed, last, 1)
	observed.Heartbeat.Stamp, last.Flushed, last.FlushedAt = began, observed.Position, began.Add(time.Minute)
	if s.advance(observed, last, 2); !s.caughtUp.Equal(last.FlushedAt) || !s.readable.Equal(began) {
		t.Errorf("with replay behind, it has all up to %s and shows all up to %s", s.caughtUp, s.readable)
	}
	observed.Replayed = 200
	if s.advance(observed, last, 3); !s.readable.Equal(last.FlushedAt) {
		t.Errorf("with all replayed, it shows all up to %s", s.readable)
	}
}
