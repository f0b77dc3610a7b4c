package sim

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
)

// record is the last of a write-ahead log. Logs that share a past share its records.
type record struct {
	before *record
	// end is where the next would begin.
	end   wal.Position
	epoch fencing.Epoch
	at    time.Duration
	// heartbeat is the last one up to here.
	heartbeat    admin.Beat
	acknowledged bool
	// first is set if PostgreSQL took no writes just before it.
	first bool
}

// upTo returns the log without what ends past an offset.
func (r *record) upTo(lsn wal.LSN) *record {
	for r != nil && r.end.LSN > lsn {
		r = r.before
	}
	return r
}

func (r *record) contains(other *record) bool { return other == nil || r.upTo(other.end.LSN) == other }

// shared returns the past that two logs have in common.
func (r *record) shared(other *record) *record {
	for !r.contains(other) {
		other = other.before
	}
	return other
}

func (r *record) lineage() (lineage wal.Lineage) {
	for ; r.before != nil; r = r.before {
		if r.before.end.Timeline != r.end.Timeline {
			lineage = append(lineage, wal.Position{Timeline: r.end.Timeline, LSN: r.before.end.LSN})
		}
	}
	lineage = append(lineage, wal.Position{Timeline: r.end.Timeline})
	slices.Reverse(lineage)
	return lineage
}
