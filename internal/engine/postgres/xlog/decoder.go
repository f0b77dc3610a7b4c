// Package xlog reads PostgreSQL's write-ahead log, in the layout of PostgreSQL 15 to 18.
//
// A [Decoder] turns pages into records. A [Log] reads a directory with one, and a
// [Scanner] checks with one that a single segment is whole.
package xlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/failoverd/failoverd/internal/core/wal"
)

const (
	shortPageHeader = 24
	longPageHeader  = 40

	// The flags of a page.
	pageContinues  = 1
	pageIsLong     = 2
	pageOverwrites = 8
)

var native = binary.NativeEndian

// errUnfinished says that a segment's records stop before its end.
var errUnfinished = errors.New("the segment is unfinished or damaged")

func unfinishedAt(lsn wal.LSN) error {
	return fmt.Errorf("%w: its records stop at %s", errUnfinished, lsn)
}

// header begins a page. Only a segment's first page has the system and the sizes.
type header []byte

func (h header) magic() uint16                { return native.Uint16(h) }
func (h header) has(flag uint16) bool         { return native.Uint16(h[2:])&flag != 0 }
func (h header) timeline() wal.Timeline       { return wal.Timeline(native.Uint32(h[4:])) }
func (h header) address() wal.LSN             { return wal.LSN(native.Uint64(h[8:])) }
func (h header) system() wal.SystemID         { return wal.SystemID(fmt.Sprint(native.Uint64(h[24:]))) }
func (h header) segmentSize() wal.SegmentSize { return wal.SegmentSize(native.Uint32(h[32:])) }
func (h header) pageSize() int                { return int(native.Uint32(h[36:])) }

// continued is how much is still to come of a record that began on an earlier page.
func (h header) continued() int {
	if !h.has(pageContinues) {
		return 0
	}
	return int(native.Uint32(h[16:]))
}

func validPageSize(n int) bool { return n >= 1<<10 && n <= 1<<16 && n&(n-1) == 0 }

// Decoder finds the records in consecutive pages. It checks that each page has its
// address, and that each record points back to the one before it.
type Decoder struct {
	// Visit is given each record when it ends, and must not keep it. Its error ends the reading.
	Visit func(Record) error
	// Keep bounds what is held of a record that spans pages. It is at least a record's header.
	Keep int
	// Checksums has each record's checksum verified too.
	Checksums bool

	pageSize int
	begun    bool
	// current is under way while missing is above zero. Its Start is zero if it began before the first page.
	current Record
	missing int
	crc     uint32
	// previous is where the last whole record began.
	previous wal.LSN
	// lead is what was kept of the end of a record that began before the first page.
	lead         []byte
	kept, buffer []byte
}

// ReadSegment reads a segment's file from the page at an address on, and reports whether a
// switch ended it. The first call must be for a segment's first page, which gives the size of pages.
func (d *Decoder) ReadSegment(file io.ReaderAt, from wal.LSN, size wal.SegmentSize) (switched bool, err error) {
	if d.buffer == nil {
		d.buffer = make([]byte, 256<<10)
	}
	for offset := int64(from % wal.LSN(size)); offset < int64(size); {
		n, readErr := file.ReadAt(d.buffer[:min(int64(len(d.buffer)), int64(size)-offset)], offset)
		if n < longPageHeader {
			return false, readErr
		}
		if stated := header(d.buffer).pageSize(); d.pageSize == 0 {
			if !validPageSize(stated) {
				return false, fmt.Errorf("its header gives a page size of %d", stated)
			}
			d.pageSize = stated
		}
		if switched, err = d.feed(from, d.buffer[:n]); switched || err != nil {
			return switched, err
		}
		if from, offset = from+wal.LSN(n), offset+int64(n); readErr != nil && offset < int64(size) {
			return false, readErr
		}
	}
	return false, nil
}

// Pending returns the beginning of a record that has not ended yet. That may be less than its header.
func (d *Decoder) Pending() (Record, bool) { return d.current, d.missing > 0 && d.current.Start != 0 }

// feed reads whole pages, up to a switch.
func (d *Decoder) feed(address wal.LSN, pages []byte) (switched bool, err error) {
	for ; len(pages) >= d.pageSize && !switched && err == nil; pages = pages[d.pageSize:] {
		switched, err = d.page(address, pages[:d.pageSize])
		address += wal.LSN(d.pageSize)
	}
	return switched, err
}

func (d *Decoder) page(address wal.LSN, page []byte) (switched bool, err error) {
	at, err := d.enter(address, page)
	for r := &d.current; at < len(page) && !switched && err == nil; {
		if d.missing == 0 {
			*r = Record{Start: address + wal.LSN(at), length: int(native.Uint32(page[at:])), magic: header(page).magic()}
			if r.length < recordHeader {
				return false, unfinishedAt(r.Start)
			}
			d.missing, d.crc, r.split = r.length, 0, len(page)-at
		}
		part := page[at:min(at+d.missing, len(page))]
		d.take(part)
		if at += (len(part) + 7) &^ 7; d.missing == 0 {
			r.End = address + wal.LSN(at)
			switched, err = d.finish()
		}
	}
	return switched, err
}

// enter checks a page's header and returns its length.
func (d *Decoder) enter(address wal.LSN, page header) (length int, err error) {
	if length = shortPageHeader; page.has(pageIsLong) {
		length = longPageHeader
	}
	switch {
	case page.address() != address:
		return 0, unfinishedAt(address)
	case page.has(pageOverwrites):
		// A crash cut the record under way short, and the log went on without it.
		d.missing = 0
	case !d.begun:
		d.missing = page.continued()
	case page.continued() != d.missing:
		return 0, unfinishedAt(address)
	case d.current.resume == 0:
		d.current.resume = address + wal.LSN(length)
	}
	d.begun = true
	return length, nil
}

// take adds what one page has of the current record.
func (d *Decoder) take(part []byte) {
	r := &d.current
	if d.Checksums {
		d.crc = crc32.Update(d.crc, castagnoli, part[min(len(part), max(0, recordHeader-len(r.bytes))):])
	}
	if d.missing -= len(part); len(part) == r.length {
		r.bytes = part
		return
	}
	d.kept = append(d.kept[:len(r.bytes)], part[:min(len(part), d.Keep-len(r.bytes))]...)
	r.bytes = d.kept
}

func (d *Decoder) finish() (switched bool, err error) {
	r := d.current
	if r.Start == 0 {
		d.lead, d.kept = r.bytes, nil
		return false, nil
	}
	if d.previous != 0 && r.previous() != d.previous || d.Checksums && r.checksum(d.crc) != native.Uint32(r.bytes[crcOffset:]) {
		return false, unfinishedAt(r.Start)
	}
	d.previous = r.Start
	return r.Kind() == Switch, d.Visit(r)
}
