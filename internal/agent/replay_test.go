package agent

import (
	"testing"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/inspect"
)

func TestReplayIsStuckOnlyIfLogArrivesAndNothingExplainsIt(t *testing.T) {
	for name, test := range map[string]struct {
		at     func(second wal.LSN) inspect.Hazards
		behind time.Duration
		stuck  bool
	}{
		"it keeps up":       {at: func(s wal.LSN) inspect.Hazards { return inspect.Hazards{Received: s, Replayed: s} }},
		"part of a record":  {at: func(wal.LSN) inspect.Hazards { return inspect.Hazards{Received: 9, Replayed: 5} }},
		"at half the speed": {at: func(s wal.LSN) inspect.Hazards { return inspect.Hazards{Received: s, Replayed: s / 2} }, behind: 9 * time.Second},
		"behind a query":    {at: func(s wal.LSN) inspect.Hazards { return inspect.Hazards{Received: s, Conflict: true} }, behind: 19 * time.Second},
		"stuck":             {at: func(s wal.LSN) inspect.Hazards { return inspect.Hazards{Received: s} }, behind: 19 * time.Second, stuck: true},
	} {
		var watch replayWatch
		for second := range 20 {
			got := watch.observe(test.at(wal.LSN(second+1)), fencing.Instant(time.Duration(second+1)*time.Second))
			if second == 19 && (got.Stuck != test.stuck || got.Behind.Std() != test.behind) {
				t.Errorf("%s: got %+v", name, got)
			}
		}
	}
}
