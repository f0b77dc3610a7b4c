package xlog

// File is a relation's storage. Database is zero for a shared catalog.
type File struct{ Tablespace, Database, Number uint32 }

// Block is a record's reference to a page of a relation.
type Block struct {
	// ID is the page's role in the record. Zero is the page that it chiefly changes.
	ID   int
	File File
	// Fork is zero for the relation's data, and else one of its maps or its initial state.
	Fork   int
	Number uint32
	// HasImage is set if the record holds a copy of the whole page.
	HasImage bool
}

// Blocks lists the pages that the record refers to.
func (r Record) Blocks() (blocks []Block) {
	r.parts(func(b Block) { blocks = append(blocks, b) })
	return blocks
}

// data is what was kept of the record's main data.
func (r Record) data() cursor { return r.parts(func(Block) {}) }

// parts visits the references to blocks, and returns the main data, which comes after the blocks' own.
func (r Record) parts(visit func(Block)) cursor {
	const shortData, longData, origin, topTransaction = 255, 254, 253, 252
	const forkMask, hasImage, sameFile, hasHole, compressed = 0x0F, 0x10, 0x80, 0x01, 0x1C
	var file File
	c, payload, unkept := cursor(r.bytes[recordHeader:]), 0, max(0, r.length-len(r.bytes))
	for len(c) > 0 && len(c)+unkept > payload {
		switch id := c.u8(); id {
		case shortData:
			c.skip(1 + payload)
			return c
		case longData:
			c.skip(4 + payload)
			return c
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
			if flags&sameFile == 0 {
				file = c.file()
			}
			visit(Block{ID: int(id), File: file, Fork: int(flags & forkMask), Number: c.u32(), HasImage: flags&hasImage != 0})
		}
	}
	return nil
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
