package wal

import (
	"fmt"
	"strconv"
	"strings"
)

// segmentNameLength is the length of a segment's name.
const segmentNameLength = 24

// SegmentSize is a database's wal_segment_size.
type SegmentSize int64

// Segment counts segments from the beginning of the log, whatever the timeline.
type Segment uint64

// Valid reports whether PostgreSQL allows the size.
func (s SegmentSize) Valid() bool { return s >= 1<<20 && s <= 1<<30 && s&(s-1) == 0 }

// Holding returns the segment in which the byte at lsn lies.
func (s SegmentSize) Holding(lsn LSN) Segment { return Segment(lsn) / Segment(s) }

// Start returns where a segment begins.
func (s SegmentSize) Start(n Segment) LSN { return LSN(n) * LSN(s) }

// Name returns the name of a segment's file.
func (s SegmentSize) Name(timeline Timeline, n Segment) string {
	perLog := Segment(1 << 32 / s)
	return fmt.Sprintf("%08X%08X%08X", uint32(timeline), uint64(n/perLog), uint64(n%perLog))
}

// Number is the inverse of Name, for a name that [IsSegment] accepts.
func (s SegmentSize) Number(name string) Segment {
	log, _ := strconv.ParseUint(name[8:16], 16, 32)
	within, _ := strconv.ParseUint(name[16:], 16, 32)
	return Segment(log)*Segment(1<<32/s) + Segment(within)
}

// TimelineOf returns the timeline in the name of a segment or history file.
func TimelineOf(name string) Timeline {
	timeline, _ := strconv.ParseUint(name[:8], 16, 32)
	return Timeline(timeline)
}

// IsSegment reports whether name is that of a segment.
func IsSegment(name string) bool { return len(name) == segmentNameLength && isHex(name) }

// IsHistory reports whether name is that of a timeline's history file.
func IsHistory(name string) bool {
	timeline, found := strings.CutSuffix(name, ".history")
	return found && len(timeline) == 8 && isHex(timeline)
}

func isHex(text string) bool { return strings.Trim(text, "0123456789ABCDEF") == "" }
