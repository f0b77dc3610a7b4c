// Package wal names places in PostgreSQL's write-ahead log.
package wal

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// SystemID is the identifier that initdb gives a database and all its copies.
type SystemID string

// Timeline numbers a branch of a database's history.
type Timeline uint32

// HistoryFile is the name of the file that lists the timeline's ancestors.
func (t Timeline) HistoryFile() string { return fmt.Sprintf("%08X.history", uint32(t)) }

// LSN is a byte offset in the log.
type LSN uint64

// ParseLSN reads PostgreSQL's spelling, such as "0/3000060".
func ParseLSN(text string) (LSN, error) {
	var high, low uint32
	if _, err := fmt.Sscanf(text+"\n", "%X/%X\n", &high, &low); err != nil {
		return 0, fmt.Errorf("%q is not an LSN such as 0/3000060", text)
	}
	return LSN(high)<<32 | LSN(low), nil
}

func (l LSN) String() string { return fmt.Sprintf("%X/%X", uint32(l>>32), uint32(l)) }

// MarshalText writes PostgreSQL's spelling.
func (l LSN) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads PostgreSQL's spelling.
func (l *LSN) UnmarshalText(text []byte) (err error) {
	*l, err = ParseLSN(string(text))
	return err
}

// Position is how far a node's log reaches.
type Position struct {
	Timeline Timeline `json:"timeline"`
	LSN      LSN      `json:"lsn"`
}

// Compare orders positions by timeline, then by offset.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Timeline, other.Timeline), cmp.Compare(p.LSN, other.LSN))
}

func (p Position) String() string { return fmt.Sprintf("%s on timeline %d", p.LSN, p.Timeline) }

// Lineage lists the timelines that lead to a database's present, oldest first,
// each with the offset at which it began. That offset is zero for the first
// timeline, and for one whose beginning has not been reported.
type Lineage []Position

// ParseHistory reads the history file of a timeline, in which each line gives
// an ancestor and the offset at which it ended.
func ParseHistory(timeline Timeline, history string) (Lineage, error) {
	var lineage Lineage
	var began LSN
	for line := range strings.Lines(history) {
		fields := strings.Fields(line)
		if len(fields) < 2 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		ancestor, err1 := strconv.ParseUint(fields[0], 10, 32)
		ended, err2 := ParseLSN(fields[1])
		if err := errors.Join(err1, err2); err != nil {
			return nil, fmt.Errorf("%s is damaged: %w", timeline.HistoryFile(), err)
		}
		lineage = append(lineage, Position{Timeline(ancestor), began})
		began = ended
	}
	return append(lineage, Position{timeline, began}), nil
}

// Current returns the newest timeline, or zero.
func (l Lineage) Current() Timeline {
	if len(l) == 0 {
		return 0
	}
	return l[len(l)-1].Timeline
}

// Contains reports whether a log that ends at p can follow the lineage: it is
// on one of its timelines, and not past the point at which the next one began.
func (l Lineage) Contains(p Position) bool {
	for i, branch := range l {
		if branch.Timeline == p.Timeline {
			return i == len(l)-1 || l[i+1].LSN == 0 || p.LSN <= l[i+1].LSN
		}
	}
	return false
}

// End returns where the lineage leaves a timeline, if it has it and has gone on to another. It needs the offsets of a history file.
// A restore to a moment before its parent timeline began leaves the older ones at that moment too.
func (l Lineage) End(timeline Timeline) (end LSN, ended bool) {
	for i := len(l) - 1; i > 0; i-- {
		if i == len(l)-1 || l[i].LSN < end {
			end = l[i].LSN
		}
		if l[i-1].Timeline == timeline {
			return end, true
		}
	}
	return 0, false
}

// Branch returns the lineage of a new timeline that forks from parent.
func (l Lineage) Branch(parent, child Timeline) Lineage {
	var next Lineage
	for _, branch := range l {
		if branch.Timeline <= parent {
			next = append(next, branch)
		}
	}
	return append(next, Position{Timeline: child})
}

// Segment names the file that holds an offset. The one in which a timeline
// begins is that timeline's, since it starts with a copy of its parent's.
func (l Lineage) Segment(at, size LSN) string {
	timeline := l[0].Timeline
	for _, branch := range l {
		if branch.LSN/size <= at/size {
			timeline = branch.Timeline
		}
	}
	return SegmentSize(size).Name(timeline, SegmentSize(size).Holding(at))
}
