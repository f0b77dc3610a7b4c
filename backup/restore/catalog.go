package restore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
)

// A session must name a role and a database before it can ask which there are, and
// either may have been renamed or dropped since the backup. So the names come from the
// files of two catalogs, which have begun each row with its OID and name since PostgreSQL 12.
const (
	pgAuthID   = 1260
	pgDatabase = 1262
	nameBytes  = 64
)

// catalogRow may be a dead version of a row: only a login tells.
type catalogRow struct {
	oid  uint32
	name string
	// rest has the columns after the name.
	rest []byte
}

// readCatalog returns the rows of a shared catalog in a data directory that was shut down cleanly.
func readCatalog(dir string, catalog uint32) ([]catalogRow, error) {
	mapping, err := os.ReadFile(filepath.Join(dir, "global", "pg_filenode.map"))
	if err != nil {
		return nil, err
	}
	// After a header, it has pairs of a catalog and the number of its file.
	for at := 8; at+8 <= len(mapping); at += 8 {
		if binary.NativeEndian.Uint32(mapping[at:]) == catalog {
			return readRows(filepath.Join(dir, "global", strconv.FormatUint(uint64(binary.NativeEndian.Uint32(mapping[at+4:])), 10)))
		}
	}
	return nil, fmt.Errorf("pg_filenode.map in %s lacks the catalog %d", dir, catalog)
}

const pageHeaderBytes = 24

func readRows(path string) (rows []catalogRow, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var header [pageHeaderBytes]byte
	if _, err := file.ReadAt(header[:], 0); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	page := make([]byte, max(1024, binary.NativeEndian.Uint16(header[18:])&0xFF00))
	for {
		if _, err := io.ReadFull(file, page); errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		rows = append(rows, pageRows(page)...)
	}
}

func pageRows(page []byte) (rows []catalogRow) {
	const inUse, dataOffsetAt = 1, 22
	pointersEnd := min(int(binary.NativeEndian.Uint16(page[12:])), len(page))
	for at := pageHeaderBytes; at+4 <= pointersEnd; at += 4 {
		pointer := binary.NativeEndian.Uint32(page[at:])
		start, state, length := int(pointer&0x7FFF), pointer>>15&3, int(pointer>>17)
		if state != inUse || length <= dataOffsetAt || start+length > len(page) {
			continue
		}
		tuple := page[start : start+length]
		if data := tuple[min(int(tuple[dataOffsetAt]), length):]; len(data) >= 4+nameBytes {
			name, _, _ := bytes.Cut(data[4:4+nameBytes], []byte{0})
			rows = append(rows, catalogRow{binary.NativeEndian.Uint32(data), string(name), bytes.Clone(data[4+nameBytes:])})
		}
	}
	return rows
}
