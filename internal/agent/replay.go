package agent

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/inspect"
)

const (
	// stuckReplayAfter is how long a standby may apply nothing while more log arrives.
	stuckReplayAfter = 10 * time.Second
	// maxArrivals bounds what a standby that is far behind remembers. It then seems less far behind than it is.
	maxArrivals = 4096
)

// replayWatch times a standby's replay by its own clock.
type replayWatch struct {
	// arrivals are the ends of the log that it has received and not yet applied, oldest first.
	arrivals []arrival
	replayed wal.LSN
	// moved is when the replay last advanced, had nothing to do, or waited for a known reason.
	moved fencing.Instant
}

type arrival struct {
	end wal.LSN
	at  fencing.Instant
}

func (w *replayWatch) observe(found inspect.Hazards, now fencing.Instant) model.Replay {
	replay := model.Replay{Paused: found.Paused, Delay: model.Duration(found.Delay)}
	if n := len(w.arrivals); n == 0 || (n < maxArrivals && found.Received > w.arrivals[n-1].end) {
		w.arrivals = append(w.arrivals, arrival{found.Received, now})
	}
	// A promotion or a rewind takes back what was received.
	w.arrivals = slices.DeleteFunc(w.arrivals, func(a arrival) bool { return a.end <= found.Replayed || a.end > found.Received })
	// One arrival may be no more than the first part of a record.
	if len(w.arrivals) < 2 || found.Replayed != w.replayed || found.Conflict || found.Paused || found.Delay > 0 {
		w.replayed, w.moved = found.Replayed, now
	}
	if len(w.arrivals) >= 2 {
		replay.Behind = model.Duration(now.Sub(w.arrivals[0].at).Truncate(time.Second))
	}
	replay.Stuck = now.Sub(w.moved) > stuckReplayAfter
	return replay
}
