package xlog

import "time"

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
