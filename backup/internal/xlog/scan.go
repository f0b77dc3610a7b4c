package xlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

const (
	shortPageHeader = 24
	longPageHeader  = 40
	recordHeader    = 24
	// headBytes of a record are enough to read a commit or a restore point.
	headBytes = 128

	pageContinues  = 0x0001
	pageOverwrites = 0x0008
)

var order = binary.NativeEndian

// errUnfinished says that a segment's records stop before its end.
var errUnfinished = errors.New("the segment is unfinished or damaged")

// Contents lists the targets in a segment. A record belongs to the segment in
// which it ends, since replay needs all of it.
type Contents struct {
	// LastCommit is the latest time of any commit, or zero.
	LastCommit time.Time
	// LastRecord is where the last record begins, or zero.
	LastRecord wal.LSN
	Points     []Point
}

// Point is a named restore point.
type Point struct {
	Name string
	LSN  wal.LSN
}

// Scanner follows the records of one segment.
type Scanner struct {
	Size Size

	pageSize      int
	firstTimeline wal.Timeline
	begin, page   wal.LSN

	// The record in progress. Its start is zero if it began in an earlier segment.
	start wal.LSN
	left  int
	head  []byte

	// lead is the first of what this segment holds of such an earlier record, and
	// leadStart where the record after it says that it began.
	lead      []byte
	leadStart wal.LSN

	contents Contents
	switched bool
	err      error
}

// NewScanner checks that a file of the given length is the named segment of the
// given system. PostgreSQL renames old segments for reuse, so a name proves nothing.
func NewScanner(file io.ReaderAt, length int64, name string, system wal.SystemID) (*Scanner, error) {
	size := Size(length)
	if !size.Valid() {
		return nil, fmt.Errorf("it has %d bytes, which is not the size of a segment", length)
	}
	var header [longPageHeader]byte
	if _, err := file.ReadAt(header[:], 0); err != nil {
		return nil, err
	}
	begin := size.Start(size.Number(name))
	timeline, address := wal.Timeline(order.Uint32(header[4:])), wal.LSN(order.Uint64(header[8:]))
	owner := wal.SystemID(strconv.FormatUint(order.Uint64(header[24:]), 10))
	statedSize, pageSize := Size(order.Uint32(header[32:])), int(order.Uint32(header[36:]))
	switch {
	case address != begin || timeline > TimelineOf(name):
		return nil, fmt.Errorf("it begins at %s on timeline %d and its name says %s, so it is recycled or not written yet", address, timeline, begin)
	case owner != system:
		return nil, fmt.Errorf("it belongs to system %s, not to %s", owner, system)
	case statedSize != size || pageSize < 1<<10 || pageSize > 1<<16 || pageSize&(pageSize-1) != 0:
		return nil, fmt.Errorf("it has %d bytes, and its header says %d in pages of %d", size, statedSize, pageSize)
	}
	return &Scanner{Size: size, pageSize: pageSize, firstTimeline: timeline, begin: begin, page: begin}, nil
}

// Feed takes the next part of the segment, a multiple of 64 KiB long.
func (s *Scanner) Feed(data []byte) {
	for ; len(data) > 0 && !s.switched && s.err == nil; data = data[s.pageSize:] {
		s.err = s.scanPage(data[:s.pageSize])
		s.page += wal.LSN(s.pageSize)
	}
}

func (s *Scanner) scanPage(page []byte) error {
	at, err := s.enterPage(page)
	for err == nil && at < len(page) && !s.switched {
		if s.left == 0 {
			s.start, s.left, s.head = s.page+wal.LSN(at), int(order.Uint32(page[at:])), s.head[:0]
			if s.left == 0 && s.contents.LastRecord == 0 && endsSwitch(s.lead) {
				s.switched = true
				return nil
			} else if s.left < recordHeader {
				return unfinishedAt(s.start)
			}
		}
		n := min(s.left, len(page)-at)
		s.head = append(s.head, page[at:at+min(n, headBytes-len(s.head))]...)
		at, s.left = (at+n+7)&^7, s.left-n
		if s.left == 0 {
			err = s.endRecord()
		}
	}
	return err
}

// enterPage checks a page's header and returns its length.
func (s *Scanner) enterPage(page []byte) (int, error) {
	flags, remaining := order.Uint16(page[2:]), int(order.Uint32(page[16:]))
	if flags&pageContinues == 0 {
		remaining = 0
	}
	switch {
	case wal.LSN(order.Uint64(page[8:])) != s.page:
		return 0, unfinishedAt(s.page)
	case s.page == s.begin:
		s.left = remaining
		return longPageHeader, nil
	case flags&pageOverwrites != 0:
		// A crash cut the record in progress short, and the log went on from here.
		s.left = 0
	case remaining != s.left:
		return 0, unfinishedAt(s.page)
	}
	return shortPageHeader, nil
}

func (s *Scanner) endRecord() error {
	if s.start == 0 {
		s.lead, s.head = s.head, nil
		return nil
	}
	previous := wal.LSN(order.Uint64(s.head[8:]))
	if s.contents.LastRecord == 0 {
		s.leadStart = previous
	} else if previous != s.contents.LastRecord {
		return unfinishedAt(s.start)
	}
	s.contents.LastRecord = s.start
	s.switched = isSwitch(s.head[16:])
	s.contents.note(s.start, s.head)
	return nil
}

func unfinishedAt(lsn wal.LSN) error {
	return fmt.Errorf("%w: its records stop at %s", errUnfinished, lsn)
}

// Finish returns what the segment holds, once all of it has been fed. A record
// that began in the segment before counts if that file is still in dir.
func (s *Scanner) Finish(dir string) (Contents, error) {
	if s.err == nil && len(s.lead) > 0 {
		if head := s.leadHead(dir); len(head) >= recordHeader {
			s.contents.note(s.leadStart, head)
		}
	}
	return s.contents, s.err
}
