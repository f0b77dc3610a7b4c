package xlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/failoverd/failoverd/internal/core/wal"
)

const (
	logPageSize = 8192
	// logKeep bounds what a [Log] holds of one record.
	logKeep = 16 << 20
)

// Log is the files in a directory that belong to one lineage.
type Log struct {
	Dir         string
	Lineage     wal.Lineage
	SegmentSize wal.LSN
}

// Segments lists the segment files in a directory, in order.
func Segments(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if wal.IsSegment(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Open learns the size of the segments.
func Open(dir string, lineage wal.Lineage) (Log, error) {
	names, err := Segments(dir)
	if err != nil {
		return Log{}, err
	}
	for _, name := range names {
		if h := firstHeader(filepath.Join(dir, name)); h.pageSize() == logPageSize && h.segmentSize().Valid() {
			return Log{dir, lineage, wal.LSN(h.segmentSize())}, nil
		}
	}
	return Log{}, fmt.Errorf("%s holds no WAL with pages of %d bytes", dir, logPageSize)
}

// firstHeader is zero for a file that cannot be read.
func firstHeader(path string) header {
	h := make(header, longPageHeader)
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = file.ReadAt(h, 0)
	}
	return h
}

// Name is that of the file that holds an offset.
func (l Log) Name(at wal.LSN) string { return l.Lineage.Segment(at, l.SegmentSize) }

// Floor is where the segment that holds an offset begins.
func (l Log) Floor(at wal.LSN) wal.LSN { return at - at%l.SegmentSize }

// Oldest returns the beginning of the unbroken run of segments that leads up to an offset.
func (l Log) Oldest(at wal.LSN) wal.LSN {
	for at = l.Floor(at); at > l.SegmentSize; at -= l.SegmentSize {
		before := at - l.SegmentSize
		if firstHeader(filepath.Join(l.Dir, l.Name(before))).address() != before {
			break
		}
	}
	return at
}

// Read visits the records from an offset on, up to the first that is not whole, and
// returns the end of the last one. The visitor must not keep a record.
func (l Log) Read(ctx context.Context, from wal.LSN, visit func(Record)) (wal.LSN, error) {
	return l.read(ctx, from, func(r Record) error { visit(r); return nil })
}

// read also ends with the visitor's error.
func (l Log) read(ctx context.Context, from wal.LSN, visit func(Record) error) (wal.LSN, error) {
	end := from
	d := &Decoder{Keep: logKeep, Checksums: true, pageSize: logPageSize, Visit: func(r Record) error {
		if r.Start >= from {
			if end = r.End; r.Kind() == Switch {
				end = l.Floor(end-1) + l.SegmentSize
			}
			return visit(r)
		}
		return nil
	}}
	for at := from - from%logPageSize; ; at = l.Floor(at) + l.SegmentSize {
		err := l.readSegment(d, at)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) || errors.Is(err, errUnfinished) {
			return end, ctx.Err()
		} else if err = cmp.Or(err, ctx.Err()); err != nil {
			return end, err
		}
	}
}

func (l Log) readSegment(d *Decoder, from wal.LSN) error {
	file, err := os.Open(filepath.Join(l.Dir, l.Name(from)))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = d.ReadSegment(file, from, wal.SegmentSize(l.SegmentSize))
	return err
}
