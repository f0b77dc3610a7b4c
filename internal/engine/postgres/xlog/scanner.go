package xlog

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// scannerKeep bytes of a record are enough to read a commit's time or a restore point.
const scannerKeep = 128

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

// Scanner follows the records of one segment, to see that it is whole and which targets it holds.
type Scanner struct {
	SegmentSize wal.SegmentSize

	decoder       Decoder
	firstTimeline wal.Timeline
	begin, next   wal.LSN
	// leadStart is where the segment's first record says that the one before it began.
	leadStart wal.LSN

	contents Contents
	switched bool
	err      error
}

// NewScanner checks that a file of the given length is the named segment of the
// given system. PostgreSQL renames old segments for reuse, so a name proves nothing.
func NewScanner(file io.ReaderAt, length int64, name string, system wal.SystemID) (*Scanner, error) {
	size := wal.SegmentSize(length)
	if !size.Valid() {
		return nil, fmt.Errorf("it has %d bytes, which is not the size of a segment", length)
	}
	h := make(header, longPageHeader)
	if _, err := file.ReadAt(h, 0); err != nil {
		return nil, err
	}
	begin := size.Start(size.Number(name))
	switch {
	case h.address() != begin || h.timeline() > wal.TimelineOf(name):
		return nil, fmt.Errorf("it begins at %s on timeline %d and its name says %s, so it is recycled or not written yet",
			h.address(), h.timeline(), begin)
	case h.system() != system:
		return nil, fmt.Errorf("it belongs to system %s, not to %s", h.system(), system)
	case h.segmentSize() != size || !validPageSize(h.pageSize()):
		return nil, fmt.Errorf("it has %d bytes, and its header says %d in pages of %d", size, h.segmentSize(), h.pageSize())
	}
	s := &Scanner{SegmentSize: size, firstTimeline: h.timeline(), begin: begin, next: begin}
	s.decoder = Decoder{Visit: s.visit, Keep: scannerKeep, pageSize: h.pageSize()}
	return s, nil
}

// Feed takes the next part of the segment, a multiple of 64 KiB long.
func (s *Scanner) Feed(data []byte) {
	if s.switched || s.err != nil {
		return
	}
	s.switched, s.err = s.decoder.feed(s.next, data)
	if s.next += wal.LSN(len(data)); s.err != nil && s.onlyEndsSwitch() {
		s.switched, s.err = true, nil
	}
}

// onlyEndsSwitch reports whether the segment holds nothing but the end of a switch,
// which is a bare header, that was split between two segments.
func (s *Scanner) onlyEndsSwitch() bool {
	lead, stopped := s.decoder.lead, s.decoder.current
	if len(lead) != 8 && len(lead) != 16 || s.contents.LastRecord != 0 || stopped.length != 0 {
		return false
	}
	return Record{bytes: append(make([]byte, recordHeader-len(lead)), lead...)}.Kind() == Switch
}

func (s *Scanner) visit(r Record) error {
	if s.contents.LastRecord == 0 {
		s.leadStart = r.previous()
	}
	s.contents.LastRecord = r.Start
	s.contents.note(r)
	return nil
}

func (c *Contents) note(r Record) {
	if r.Kind() == Commit {
		if at := r.Time(); at.After(c.LastCommit) {
			c.LastCommit = at
		}
	} else if name, ok := r.PointName(); ok {
		c.Points = append(c.Points, Point{name, r.Start})
	}
}

// Finish returns what the segment holds, once all of it has been fed. A record
// that began in the segment before counts if that file is still in dir.
func (s *Scanner) Finish(dir string) (Contents, error) {
	if s.err == nil && len(s.decoder.lead) > 0 {
		if r, ok := s.leadingRecord(dir); ok {
			s.contents.note(r)
		}
	}
	return s.contents, s.err
}

// leadingRecord returns the beginning of the record that runs into this segment.
func (s *Scanner) leadingRecord(dir string) (r Record, ok bool) {
	size, pageSize := s.SegmentSize, s.decoder.pageSize
	before := size.Holding(s.begin) - 1
	if size.Holding(s.leadStart) != before {
		return r, false
	}
	file, err := os.Open(filepath.Join(dir, size.Name(s.firstTimeline, before)))
	if err != nil {
		return r, false
	}
	defer file.Close()
	d, page := Decoder{Visit: func(Record) error { return nil }, Keep: scannerKeep}, make([]byte, pageSize)
	for at := s.leadStart &^ wal.LSN(pageSize-1); len(r.bytes) < scannerKeep; at += wal.LSN(pageSize) {
		if at == s.begin {
			r.bytes = append(r.bytes, s.decoder.lead...)
			break
		}
		if _, err := file.ReadAt(page, int64(at-size.Start(before))); err != nil {
			return r, false
		}
		_, err := d.page(at, page)
		if r, ok = d.Pending(); err != nil || !ok || r.Start != s.leadStart {
			return r, false
		}
	}
	return r, true
}
