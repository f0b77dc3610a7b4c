package xlog

import (
	"bytes"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/testkit/fuzztest"
)

const (
	fuzzPage  = 1 << 10
	fuzzBegin = wal.LSN(1 << 20)
)

// pages lays records of any content out as PostgreSQL would, and returns them too.
func pages(d *fuzztest.Dice) (log []byte, records []Record) {
	// turn begins a page, if one is due.
	turn := func(continued int) {
		if len(log)%fuzzPage != 0 {
			return
		}
		h := make([]byte, shortPageHeader)
		native.PutUint16(h[2:], uint16(min(continued, pageContinues)))
		native.PutUint64(h[8:], uint64(fuzzBegin)+uint64(len(log)))
		native.PutUint32(h[16:], uint32(continued))
		log = append(log, h...)
	}
	var previous wal.LSN
	for range 1 + d.Roll(6) {
		turn(0)
		r := Record{Start: fuzzBegin + wal.LSN(len(log)), bytes: make([]byte, recordHeader+d.Roll(fuzztest.Pick(d, 64, 3*fuzzPage)))}
		native.PutUint32(r.bytes, uint32(len(r.bytes)))
		native.PutUint64(r.bytes[8:], uint64(previous))
		r.bytes[operationOffset], r.bytes[managerOffset] = byte(d.Roll(16)<<4), byte(d.Roll(heapManager+1))
		if r.Kind() == Switch {
			r.bytes[operationOffset] = 0
		}
		for i := recordHeader; i < min(len(r.bytes), recordHeader+16); i++ {
			r.bytes[i] = byte(d.Roll(256)) | fuzztest.Pick[byte](d, 0, 0xFC)
		}
		native.PutUint32(r.bytes[crcOffset:], r.checksum(crc32.Checksum(r.bytes[recordHeader:], castagnoli)))
		for rest := r.bytes; len(rest) > 0; {
			turn(len(rest))
			n := min(len(rest), fuzzPage-len(log)%fuzzPage)
			log, rest = append(log, rest[:n]...), rest[n:]
		}
		log, previous, records = append(log, make([]byte, -len(log)&7)...), r.Start, append(records, r)
	}
	return append(log, make([]byte, -len(log)&(fuzzPage-1))...), records
}

// A whole log gives back its records, and a damaged one gives only records that were written. Nothing in one causes a panic.
func FuzzDecoder(f *testing.F) {
	fuzztest.Run(f, 500, func(t *testing.T, d *fuzztest.Dice) {
		checksums, keep, damage := d.Roll(2) == 0, fuzztest.Pick(d, 4*fuzzPage, recordHeader, scannerKeep), d.Roll(3)
		log, written := pages(d)
		for range damage {
			log[d.Roll(len(log))] ^= byte(1 + d.Roll(255))
		}
		read := 0
		decoder := Decoder{Keep: keep, Checksums: checksums, pageSize: fuzzPage, Visit: func(r Record) error {
			read++
			same := func(w Record) bool {
				return w.Start == r.Start && len(w.bytes) == r.length && bytes.HasPrefix(w.bytes, r.bytes)
			}
			if (checksums || damage == 0) && !slices.ContainsFunc(written, same) {
				t.Errorf("the record at %s was never written", r.Start)
			}
			r.Blocks()
			r.Change()
			r.Ending()
			r.Lines()
			r.NextXID()
			r.PointName()
			r.Redo()
			_, _ = r.InPlace()
			return nil
		}}
		if _, err := decoder.feed(fuzzBegin, log); damage == 0 && read != len(written) {
			t.Errorf("read %d of %d records: %v", read, len(written), err)
		}
	})
}
