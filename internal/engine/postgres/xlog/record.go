package xlog

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// A record's header has its operation and its resource manager at these offsets, and ends with its checksum.
const (
	operationOffset = 16
	managerOffset   = 17
	crcOffset       = 20
	recordHeader    = 24
)

// The resource managers whose records are understood.
const (
	xlogManager        = 0
	transactionManager = 1
	storageManager     = 2
	tablespaceManager  = 5
	standbyManager     = 8
	heap2Manager       = 9
	heapManager        = 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Record is one entry of the log.
type Record struct {
	// End is just past the record, also for a switch, after which the segment has nothing more.
	Start, End wal.LSN
	// bytes may be fewer than length.
	bytes  []byte
	length int
	// The first split bytes are on one page, and the next go on at resume.
	split  int
	resume wal.LSN
	// magic tells the version of PostgreSQL.
	magic uint16
}

// Kind tells apart the records at which recovery can stop, or that a restore must know of.
type Kind int

// The kinds. Commit and Abort are also those of a prepared transaction.
const (
	Other Kind = iota
	// Unknown is the kind of a [Decoder.Pending] record whose header is not whole yet.
	Unknown
	Switch
	RestorePoint
	Commit
	Abort
	Prepare
	CreateTablespace
)

// Kind says what the record is.
func (r Record) Kind() Kind {
	const commit, prepare, abort, commitPrepared, abortPrepared = 0x00, 0x10, 0x20, 0x30, 0x40
	switch {
	case len(r.bytes) < recordHeader:
		return Unknown
	case r.is(xlogManager, 0xF0, 0x40):
		return Switch
	case r.is(xlogManager, 0xF0, 0x70):
		return RestorePoint
	case r.is(transactionManager, 0x70, commit, commitPrepared):
		return Commit
	case r.is(transactionManager, 0x70, abort, abortPrepared):
		return Abort
	case r.is(transactionManager, 0x70, prepare):
		return Prepare
	case r.is(tablespaceManager, 0xF0, 0x00):
		return CreateTablespace
	}
	return Other
}

func (r Record) is(manager, mask byte, operations ...byte) bool {
	return r.bytes[managerOffset] == manager && slices.Contains(operations, r.bytes[operationOffset]&mask)
}

// XID is that of the transaction that wrote the record, or zero.
func (r Record) XID() XID { return XID(native.Uint32(r.bytes[4:])) }

func (r Record) previous() wal.LSN { return wal.LSN(native.Uint64(r.bytes[8:])) }

// checksum completes that of all that follows the header.
func (r Record) checksum(body uint32) uint32 {
	return crc32.Update(body, castagnoli, r.bytes[:crcOffset])
}

// Time is that of a commit, an abort or a restore point.
func (r Record) Time() time.Time {
	const microsecondsTo2000 = 946684800e6
	data := r.data()
	if len(data) < 8 {
		return time.Time{}
	}
	return time.UnixMicro(microsecondsTo2000 + int64(data.u64())).UTC()
}

// PointName returns the name of a restore point.
func (r Record) PointName() (string, bool) {
	if r.Kind() != RestorePoint || len(r.data()) <= 8 {
		return "", false
	}
	name, _, _ := bytes.Cut(r.data()[8:], []byte{0})
	return string(name), true
}

// Redo returns where recovery from a checkpoint begins.
func (r Record) Redo() (wal.LSN, bool) {
	if !r.is(xlogManager, 0xF0, 0x00, 0x10) {
		return 0, false
	}
	c := r.data()
	return wal.LSN(c.u64()), true
}

// Patch replaces bytes of the log.
type Patch struct {
	At    wal.LSN
	Bytes []byte
}

// InPlace turns a [CreateTablespace] into the creation of one with an empty
// location, which PostgreSQL makes inside the data directory.
func (r Record) InPlace() ([]Patch, error) {
	const oidBytes = 4
	checksum := func() uint32 { return r.checksum(crc32.Checksum(r.bytes[recordHeader:], castagnoli)) }
	data := r.data()
	if len(r.bytes) != r.length || len(data) <= oidBytes || checksum() != native.Uint32(r.bytes[crcOffset:]) {
		return nil, fmt.Errorf("the record at %s that creates a tablespace cannot be read", r.Start)
	}
	location := r.length - len(data) + oidBytes
	r.bytes = slices.Clone(r.bytes)
	r.bytes[location] = 0
	return []Patch{{r.address(location), []byte{0}}, {r.address(crcOffset), native.AppendUint32(nil, checksum())}}, nil
}

// address is that of a byte on the record's first two pages.
func (r Record) address(offset int) wal.LSN {
	if offset < r.split {
		return r.Start + wal.LSN(offset)
	}
	return r.resume + wal.LSN(offset-r.split)
}

// XID identifies a transaction or a subtransaction.
type XID uint32

// Before compares two that are less than a wraparound apart.
func (x XID) Before(other XID) bool { return int32(x-other) < 0 }

// Ending is the commit or the abort of a transaction.
type Ending struct {
	XID XID
	// Subtransactions are those that were not rolled back.
	Subtransactions     []XID
	Time                time.Time
	Committed, Prepared bool
}

// Ending decodes a commit or an abort.
func (r Record) Ending() (Ending, bool) {
	const hasInfo = 0x80
	const database, subtransactions, files, invalidations, twoPhase, statistics = 1, 2, 4, 8, 16, 256
	kind := r.Kind()
	if kind != Commit && kind != Abort {
		return Ending{}, false
	}
	ending, c := Ending{XID: r.XID(), Time: r.Time(), Committed: kind == Commit}, r.data()
	c.skip(8)
	var has uint32
	if r.bytes[operationOffset]&hasInfo != 0 {
		has = c.u32()
	}
	if has&database != 0 {
		c.skip(8)
	}
	if has&subtransactions != 0 {
		for range min(int(c.u32()), len(r.bytes)/4) {
			ending.Subtransactions = append(ending.Subtransactions, XID(c.u32()))
		}
	}
	for _, list := range []struct{ flag, size uint32 }{{files, 12}, {statistics, r.statisticSize()}, {invalidations, 16}} {
		if has&list.flag != 0 {
			c.skip(int(c.u32() * list.size))
		}
	}
	if ending.Prepared = has&twoPhase != 0; ending.Prepared {
		ending.XID = XID(c.u32())
	}
	return ending, true
}

// statisticSize is that of an entry in a commit's list of dropped statistics.
func (r Record) statisticSize() uint32 {
	const lastMagicOf17 = 0xD116
	if r.magic > lastMagicOf17 {
		return 16
	}
	return 12
}

// NextXID returns, if the record says so, a transaction from which on none has written yet.
func (r Record) NextXID() (XID, bool) {
	shutdown := r.is(xlogManager, 0xF0, 0x00)
	if !shutdown && !r.is(standbyManager, 0xF0, 0x10) {
		return 0, false
	}
	c := r.data()
	if c.skip(12); shutdown {
		c.skip(12)
		return XID(c.u64()), true
	}
	return XID(c.u32()), true
}
