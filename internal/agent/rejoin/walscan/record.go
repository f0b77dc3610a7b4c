package walscan

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// The resource managers whose records are understood.
const (
	xlogManager        = 0
	transactionManager = 1
	storageManager     = 2
	standbyManager     = 8
	heap2Manager       = 9
	heapManager        = 10
)

// XID identifies a transaction or a subtransaction.
type XID uint32

// Before compares two that are less than a wraparound apart.
func (x XID) Before(other XID) bool { return int32(x-other) < 0 }

// File is a relation's storage. Database is zero for a shared catalog.
type File struct{ Tablespace, Database, Number uint32 }

// Record is one entry of the log.
type Record struct {
	Start wal.LSN
	bytes []byte
	// magic tells the version of PostgreSQL.
	magic uint16
}

// XID is that of the transaction that wrote the record, or zero.
func (r Record) XID() XID { return XID(native.Uint32(r.bytes[4:])) }

func (r Record) is(manager, mask byte, kinds ...byte) bool {
	return r.bytes[17] == manager && slices.Contains(kinds, r.bytes[16]&mask)
}

// cursor reads zeros past its end.
type cursor []byte

func (c *cursor) skip(n int) { *c = (*c)[min(n, len(*c)):] }

func (c *cursor) take(n int) (bytes [8]byte) {
	copy(bytes[:n], *c)
	c.skip(n)
	return bytes
}

func (c *cursor) u8() byte    { return c.take(1)[0] }
func (c *cursor) u16() int    { b := c.take(2); return int(native.Uint16(b[:])) }
func (c *cursor) u32() uint32 { b := c.take(4); return native.Uint32(b[:]) }
func (c *cursor) u64() uint64 { b := c.take(8); return native.Uint64(b[:]) }
func (c *cursor) file() File  { return File{c.u32(), c.u32(), c.u32()} }

// parts returns the first block that the record names, and its main data.
func (r Record) parts() (file File, block uint32, data cursor) {
	file, blocks, data := r.blocks()
	return file, blocks[0], data
}

// blocks also returns the second block, or the first again if there is no other.
func (r Record) blocks() (file File, block [2]uint32, data cursor) {
	const shortData, longData, origin, topTransaction = 255, 254, 253, 252
	const hasImage, sameFile, hasHole, compressed = 0x10, 0x80, 0x01, 0x1C
	c, payload := cursor(r.bytes[recordHeader:]), 0
	for len(c) > payload {
		switch id := c.u8(); id {
		case shortData:
			c.skip(1 + payload)
			return file, block, c
		case longData:
			c.skip(4 + payload)
			return file, block, c
		case origin:
			c.skip(2)
		case topTransaction:
			c.skip(4)
		default:
			flags := c.u8()
			if payload += c.u16(); flags&hasImage != 0 {
				payload += c.u16()
				c.skip(2)
				if image := c.u8(); image&hasHole != 0 && image&compressed != 0 {
					c.skip(2)
				}
			}
			if id == 0 {
				file, block[0] = c.file(), c.u32()
				block[1] = block[0]
				continue
			} else if flags&sameFile == 0 {
				c.skip(12)
			}
			if number := c.u32(); id == 1 {
				block[1] = number
			}
		}
	}
	return file, block, nil
}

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
	const commit, abort, commitPrepared, abortPrepared, hasInfo = 0x00, 0x20, 0x30, 0x40, 0x80
	const database, subtransactions, files, invalidations, twoPhase, statistics = 1, 2, 4, 8, 16, 256
	const microsecondsTo2000 = 946684800e6
	if !r.is(transactionManager, 0x70, commit, abort, commitPrepared, abortPrepared) {
		return Ending{}, false
	}
	_, _, c := r.parts()
	ending := Ending{
		XID: r.XID(), Time: time.UnixMicro(microsecondsTo2000 + int64(c.u64())).UTC(),
		Committed: r.is(transactionManager, 0x70, commit, commitPrepared),
	}
	var has uint32
	if r.bytes[16]&hasInfo != 0 {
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

// Prepares reports whether the record is the first half of a two-phase commit.
func (r Record) Prepares() bool { return r.is(transactionManager, 0x70, 0x10) }

// Redo returns where recovery from a checkpoint begins.
func (r Record) Redo() (wal.LSN, bool) {
	if !r.is(xlogManager, 0xF0, 0x00, 0x10) {
		return 0, false
	}
	_, _, c := r.parts()
	return wal.LSN(c.u64()), true
}

// NextXID returns, if the record says so, a transaction from which on none has written yet.
func (r Record) NextXID() (XID, bool) {
	shutdown := r.is(xlogManager, 0xF0, 0x00)
	if !shutdown && !r.is(standbyManager, 0xF0, 0x10) {
		return 0, false
	}
	_, _, c := r.parts()
	if c.skip(12); shutdown {
		c.skip(12)
		return XID(c.u64()), true
	}
	return XID(c.u32()), true
}

// Change is what one record did to a relation.
type Change struct {
	File File
	// Block is where an inserted or updated row now is.
	Block                      uint32
	Inserted, Updated, Deleted int
	// Created is set if the file is new.
	Created bool
}

// Change decodes a change of rows, or the creation of a file.
func (r Record) Change() (change Change, ok bool) {
	const insert, remove, update, hotUpdate, multiInsert, create = 0x00, 0x10, 0x20, 0x40, 0x50, 0x10
	const undoesSpeculation = 8
	if !r.is(heapManager, 0x70, insert, remove, update, hotUpdate) && !r.is(heap2Manager, 0x70, multiInsert) && !r.is(storageManager, 0xF0, create) {
		return change, false
	}
	var c cursor
	switch change.File, change.Block, c = r.parts(); {
	case r.is(storageManager, 0xF0, create):
		change.File, change.Created = c.file(), true
	case r.is(heap2Manager, 0x70, multiInsert):
		c.skip(2)
		change.Inserted = c.u16()
	case r.is(heapManager, 0x70, insert):
		change.Inserted = 1
	case !r.is(heapManager, 0x70, remove):
		change.Updated = 1
	case c.take(8)[7]&undoesSpeculation != 0:
		change.Inserted = -1
	default:
		change.Deleted = 1
	}
	return change, true
}

// Lines are where a [Change] has put rows in its block, and where an updated one was before.
type Lines struct {
	New      []int
	OldBlock uint32
	Old      int
}

// Lines decodes an insert or an update, and is empty for any other record.
func (r Record) Lines() (lines Lines) {
	const insert, update, hotUpdate, multiInsert, newPage = 0x00, 0x20, 0x40, 0x50, 0x80
	switch _, blocks, c := r.blocks(); {
	case r.is(heapManager, 0x70, insert):
		lines.New = []int{c.u16()}
	case r.is(heapManager, 0x70, update, hotUpdate):
		c.skip(4)
		lines.OldBlock, lines.Old = blocks[1], c.u16()
		c.skip(6)
		lines.New = []int{c.u16()}
	case r.is(heap2Manager, 0x70, multiInsert):
		c.skip(2)
		for line := range c.u16() {
			if r.bytes[16]&newPage != 0 {
				lines.New = append(lines.New, line+1)
			} else {
				lines.New = append(lines.New, c.u16())
			}
		}
	}
	return lines
}
