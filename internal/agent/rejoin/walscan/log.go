// Package walscan reads the records in a directory of PostgreSQL's log, up to
// the first that is not whole.
package walscan

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// The layout of the log, which is the same in PostgreSQL 15 to 18.
const (
	pageSize        = 8192
	shortPageHeader = 24
	longPageHeader  = 40
	pageContinues   = 1
	pageIsLong      = 2
	pageOverwrites  = 8
	recordHeader    = 24
	crcOffset       = 20
	// maxKept bounds what is held of one record.
	maxKept = 16 << 20
)

var (
	native      = binary.NativeEndian
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	segmentName = regexp.MustCompile(`^[0-9A-F]{24}$`)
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
		if segmentName.MatchString(entry.Name()) {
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
		if header := firstHeader(filepath.Join(dir, name)); native.Uint32(header[36:]) == pageSize && native.Uint32(header[32:]) >= pageSize {
			return Log{dir, lineage, wal.LSN(native.Uint32(header[32:]))}, nil
		}
	}
	return Log{}, fmt.Errorf("%s holds no WAL with pages of %d bytes", dir, pageSize)
}

// firstHeader is zero for a file that cannot be read.
func firstHeader(path string) (header [longPageHeader]byte) {
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = file.ReadAt(header[:], 0)
	}
	return header
}

// Name is that of the file that holds an offset.
func (l Log) Name(at wal.LSN) string { return l.Lineage.Segment(at, l.SegmentSize) }

// Floor is where the segment that holds an offset begins.
func (l Log) Floor(at wal.LSN) wal.LSN { return at - at%l.SegmentSize }

// Oldest returns the beginning of the unbroken run of segments that leads up to an offset.
func (l Log) Oldest(at wal.LSN) wal.LSN {
	for at = l.Floor(at); at > l.SegmentSize; at -= l.SegmentSize {
		before := at - l.SegmentSize
		if header := firstHeader(filepath.Join(l.Dir, l.Name(before))); wal.LSN(native.Uint64(header[8:])) != before {
			break
		}
	}
	return at
}

// Read visits the records from an offset on, and returns the end of the last
// one. The visitor must not keep a record.
func (l Log) Read(ctx context.Context, from wal.LSN, visit func(Record)) (wal.LSN, error) {
	r := reader{Log: l, from: from, end: from, visit: visit}
	for at := from - from%pageSize; ; at = l.Floor(at) + l.SegmentSize {
		if more, err := r.segment(at); !more || ctx.Err() != nil {
			return r.end, cmp.Or(err, ctx.Err())
		}
	}
}

type reader struct {
	Log
	from, end wal.LSN
	visit     func(Record)
	// The record at start lacks missing bytes. Previous is where the one before it began.
	start, previous wal.LSN
	missing         int
	bytes           []byte
	crc             uint32
	switched        bool
}

func (r *reader) segment(at wal.LSN) (more bool, err error) {
	file, err := os.Open(filepath.Join(r.Dir, r.Name(at)))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	pages := bufio.NewReaderSize(io.NewSectionReader(file, int64(at%r.SegmentSize), int64(r.SegmentSize)), 32*pageSize)
	page, last := make([]byte, pageSize), r.Floor(at)+r.SegmentSize
	for r.switched = false; at < last && !r.switched; at += pageSize {
		if _, err := io.ReadFull(pages, page); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return false, nil
		} else if err != nil || !r.page(at, page) {
			return false, err
		}
	}
	return true, nil
}

func aligned(n int) int { return (n + 7) &^ 7 }

// page reports whether the log goes on after the page.
func (r *reader) page(address wal.LSN, page []byte) bool {
	flags, at := native.Uint16(page[2:]), shortPageHeader
	if flags&pageIsLong != 0 {
		at = longPageHeader
	}
	switch continued := int(native.Uint32(page[16:])); {
	case wal.LSN(native.Uint64(page[8:])) != address:
		return false
	case flags&pageOverwrites != 0:
		// A crash cut the record under way short, and the log went on without it.
		r.missing = 0
	case flags&pageContinues == 0:
		if r.missing != 0 {
			return false
		}
	case r.start == 0:
		at += aligned(continued)
	case r.missing != continued:
		return false
	}
	for at < pageSize && !r.switched {
		if r.missing == 0 {
			r.start, r.missing, r.bytes, r.crc = address+wal.LSN(at), int(native.Uint32(page[at:])), r.bytes[:0], 0
			if r.missing < recordHeader {
				return false
			}
		}
		part := page[at:min(at+r.missing, pageSize)]
		r.crc = crc32.Update(r.crc, castagnoli, part[min(len(part), max(0, recordHeader-len(r.bytes))):])
		r.bytes = append(r.bytes, part[:min(len(part), maxKept-len(r.bytes))]...)
		at += aligned(len(part))
		if r.missing -= len(part); r.missing == 0 && !r.finish(address+wal.LSN(at), native.Uint16(page)) {
			return false
		}
	}
	return true
}

func (r *reader) finish(end wal.LSN, magic uint16) bool {
	if crc32.Update(r.crc, castagnoli, r.bytes[:crcOffset]) != native.Uint32(r.bytes[crcOffset:]) ||
		(r.previous != 0 && wal.LSN(native.Uint64(r.bytes[8:])) != r.previous) {
		return false
	}
	record := Record{Start: r.start, bytes: r.bytes, magic: magic}
	if r.previous, r.switched = r.start, record.is(xlogManager, 0xF0, 0x40); r.switched {
		end = r.Floor(end-1) + r.SegmentSize
	}
	if r.start >= r.from {
		r.end = end
		r.visit(record)
	}
	return true
}
