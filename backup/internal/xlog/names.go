// Package xlog reads the little of PostgreSQL's WAL files that an archive needs:
// whose they are, whether they are whole, and which targets they hold. That part
// of the layout is the same from PostgreSQL 15 to 18.
package xlog

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// nameLength is the length of a segment's name.
const nameLength = 24

// Size is a database's wal_segment_size.
type Size int64

// Segment counts segments from the beginning of the log, whatever the timeline.
type Segment uint64

// Valid reports whether PostgreSQL allows the size.
func (s Size) Valid() bool { return s >= 1<<20 && s <= 1<<30 && s&(s-1) == 0 }

// Holding returns the segment in which the byte at lsn lies.
func (s Size) Holding(lsn wal.LSN) Segment { return Segment(lsn) / Segment(s) }

// Start returns where a segment begins.
func (s Size) Start(n Segment) wal.LSN { return wal.LSN(n) * wal.LSN(s) }

// Name returns the name of a segment's file.
func (s Size) Name(timeline wal.Timeline, n Segment) string {
	perLog := Segment(1 << 32 / s)
	return fmt.Sprintf("%08X%08X%08X", uint32(timeline), uint64(n/perLog), uint64(n%perLog))
}

// Number is the inverse of Name, for a name that [IsSegment] accepts.
func (s Size) Number(name string) Segment {
	log, _ := strconv.ParseUint(name[8:16], 16, 32)
	within, _ := strconv.ParseUint(name[16:], 16, 32)
	return Segment(log)*Segment(1<<32/s) + Segment(within)
}

// TimelineOf returns the timeline in the name of a segment or history file.
func TimelineOf(name string) wal.Timeline {
	timeline, _ := strconv.ParseUint(name[:8], 16, 32)
	return wal.Timeline(timeline)
}

// IsSegment reports whether name is that of a segment.
func IsSegment(name string) bool { return len(name) == nameLength && isHex(name) }

// IsHistory reports whether name is that of a timeline's history file.
func IsHistory(name string) bool {
	timeline, found := strings.CutSuffix(name, ".history")
	return found && len(timeline) == 8 && isHex(timeline)
}

func isHex(text string) bool { return strings.Trim(text, "0123456789ABCDEF") == "" }
