package xlog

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
	if !r.is(heapManager, 0x70, insert, remove, update, hotUpdate) && !r.is(heap2Manager, 0x70, multiInsert) &&
		!r.is(storageManager, 0xF0, create) {
		return change, false
	}
	block, _, c := r.heapBlocks()
	switch change.File, change.Block = block.File, block.Number; {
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
	switch _, old, c := r.heapBlocks(); {
	case r.is(heapManager, 0x70, insert):
		lines.New = []int{c.u16()}
	case r.is(heapManager, 0x70, update, hotUpdate):
		c.skip(4)
		lines.OldBlock, lines.Old = old.Number, c.u16()
		c.skip(6)
		lines.New = []int{c.u16()}
	case r.is(heap2Manager, 0x70, multiInsert):
		c.skip(2)
		for line := range c.u16() {
			if r.bytes[operationOffset]&newPage != 0 {
				lines.New = append(lines.New, line+1)
			} else {
				lines.New = append(lines.New, c.u16())
			}
		}
	}
	return lines
}

// heapBlocks returns the page that a record changes, and the one that an updated row was on before.
func (r Record) heapBlocks() (changed, old Block, data cursor) {
	data = r.parts(func(b Block) {
		switch b.ID {
		case 0:
			changed, old = b, b
		case 1:
			old = b
		}
	})
	return changed, old, data
}
