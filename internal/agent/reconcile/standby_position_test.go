package reconcile

import (
	"testing"

	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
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
