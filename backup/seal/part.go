package seal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

const (
	// A part ends at partStoredBytes of payload, which bounds memory, or at
	// partBytes of content, so that a restore has enough parts to share out.
	partStoredBytes = 4 << 20
	partBytes       = 64 << 20

	extentHeaderBytes = 2 + 8 + 4
	// minBlockRoom holds an extent's header, any path and some data.
	minBlockRoom = 16 << 10
	// No system opens a longer path, and no table is larger than maxOffset.
	maxPathBytes = 4096
	maxOffset    = 32 << 40
)

// Extent is a run of a file's bytes. A name that ends in a slash is a directory.
// Every block of a part is a series of whole extents.
type Extent struct {
	Name   string
	Offset int64
	Data   []byte
}

// NextExtent takes the first extent off a block, and refuses one whose path leads out of a data directory.
func NextExtent(block []byte) (e Extent, rest []byte, err error) {
	if len(block) < extentHeaderBytes {
		return e, nil, io.ErrUnexpectedEOF
	}
	nameEnd := extentHeaderBytes + int(binary.LittleEndian.Uint16(block))
	end := nameEnd + int(binary.LittleEndian.Uint32(block[10:]))
	if end > len(block) {
		return e, nil, io.ErrUnexpectedEOF
	}
	e = Extent{string(block[extentHeaderBytes:nameEnd]), int64(binary.LittleEndian.Uint64(block[2:])), block[nameEnd:end]}
	if len(e.Name) > maxPathBytes || e.Offset < 0 || e.Offset > maxOffset {
		return e, nil, fmt.Errorf("it holds a path of %d bytes at the offset %d, and the limits are %d bytes and %d TiB",
			len(e.Name), e.Offset, maxPathBytes, maxOffset>>40)
	}
	if name := strings.TrimSuffix(e.Name, "/"); !filepath.IsLocal(name) || filepath.Clean(name) != name {
		return e, nil, fmt.Errorf("it holds the path %q, which is not within a data directory", e.Name)
	}
	return e, block[end:], nil
}

// Packer turns files into parts.
type Packer struct {
	Key Key
	// Emit takes each finished part, and Copied the count of bytes read.
	Emit   func(Sealed) error
	Copied func(bytes int64)

	block []byte
	part  *sealer
}

// AddBytes packs a file whose content is all at hand.
func (p *Packer) AddBytes(name string, data []byte) error {
	return p.Add(name, bytes.NewReader(data), 0, int64(len(data)))
}

// Add packs a range of a file. A file that ends early is no error, since it may shrink during a backup.
func (p *Packer) Add(name string, from io.ReaderAt, offset, length int64) error {
	if p.block == nil {
		p.block = make([]byte, 0, BlockBytes)
	}
	for end := offset + length; ; {
		if BlockBytes-len(p.block) < minBlockRoom {
			if err := p.endBlock(); err != nil {
				return err
			}
		}
		free := p.block[len(p.block):BlockBytes]
		dataAt := extentHeaderBytes + copy(free[extentHeaderBytes:], name)
		// Whole pages keep the writes of a restore aligned.
		wanted := min(int64(len(free)-dataAt)&^(8<<10-1), end-offset)
		n, err := from.ReadAt(free[dataAt:][:wanted], offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		binary.LittleEndian.PutUint16(free, uint16(len(name)))
		binary.LittleEndian.PutUint64(free[2:], uint64(offset))
		binary.LittleEndian.PutUint32(free[10:], uint32(n))
		p.block = p.block[:len(p.block)+dataAt+n]
		p.Copied(int64(n))
		if offset += int64(n); offset == end || err != nil {
			return nil
		}
	}
}

func (p *Packer) endBlock() (err error) {
	if p.part == nil {
		if p.part, err = newSealer(p.Key, partStoredBytes+maxFrameBytes+128<<10); err != nil {
			return err
		}
	}
	if err := p.part.add(p.block); err != nil {
		return err
	}
	p.block = p.block[:0]
	if p.part.out.Len() < partStoredBytes && p.part.bytes < partBytes {
		return nil
	}
	return p.Flush()
}

// Flush emits whatever has been packed.
func (p *Packer) Flush() error {
	if len(p.block) > 0 {
		if err := p.endBlock(); err != nil {
			return err
		}
	}
	if p.part == nil {
		return nil
	}
	part, err := p.part.close()
	p.part = nil
	if err != nil {
		return err
	}
	return p.Emit(part)
}
