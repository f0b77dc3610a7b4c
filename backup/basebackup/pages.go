package basebackup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"time"

	"github.com/failoverd/failoverd/backup"
)

const (
	// A read can meet a write half way. A page is damaged if it fails, unchanged, this many more reads.
	pageRereads = 8
	rereadPause = 25 * time.Millisecond
)

// mainFork leaves out the free space and visibility maps, whose bad pages PostgreSQL makes anew.
var mainFork = regexp.MustCompile(`^(?:global|base/\d+|pg_tblspc/\d+/[^/]+/\d+)/\d+(?:\.(\d+))?$`)

// pageLayout is how a database's relations are cut up. It is zero for one whose pages are not checked.
type pageLayout struct{ bytes, perFile int64 }

// checkedFile fails a read that holds a page with a wrong checksum. Reads must begin where a page does.
type checkedFile struct {
	io.ReaderAt
	name      string
	pageBytes int64
	// first is the number, in its relation, of the file's first block.
	first int64
}

func (l pageLayout) checked(name string, file io.ReaderAt) io.ReaderAt {
	found := mainFork.FindStringSubmatch(name)
	if l.bytes == 0 || found == nil {
		return file
	}
	segment, _ := strconv.ParseInt(found[1], 10, 32)
	return checkedFile{file, name, l.bytes, segment * l.perFile}
}

func (f checkedFile) ReadAt(data []byte, offset int64) (int, error) {
	n, err := f.ReaderAt.ReadAt(data, offset)
	// Part of a page at the end is one being added, which replay makes whole.
	for at := int64(0); at+f.pageBytes <= int64(n); at += f.pageBytes {
		if err := f.check(data[at:at+f.pageBytes], offset+at); err != nil {
			return 0, err
		}
	}
	return n, err
}

// check may put a later reading in place of the page. One that goes on changing
// passes: the WAL has an image of every page that is written during a backup.
func (f checkedFile) check(page []byte, offset int64) error {
	block := uint32(f.first + offset/f.pageBytes)
	if validPage(page, block) {
		return nil
	}
	again, changes := make([]byte, len(page)), 0
	for same := 0; same < pageRereads; same++ {
		if _, err := f.ReaderAt.ReadAt(again, offset); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if bytes.Equal(page, again) {
			time.Sleep(rereadPause)
			continue
		}
		copy(page, again)
		if same, changes = 0, changes+1; validPage(page, block) || changes == pageRereads {
			return nil
		}
	}
	return fmt.Errorf("%w: block %d of the file %s fails its checksum", backup.ErrBadPage, offset/f.pageBytes, f.name)
}

// validPage is PostgreSQL's own test: a page has its checksum, or is new and all zeros.
func validPage(page []byte, block uint32) bool {
	if upper := binary.NativeEndian.Uint16(page[14:]); upper == 0 {
		return len(bytes.TrimLeft(page, "\x00")) == 0
	}
	return binary.NativeEndian.Uint16(page[8:]) == pageChecksum(page, block)
}

const (
	lanes    = 32
	rowBytes = 4 * lanes
)

// laneSeeds are part of PostgreSQL's format on disk.
var laneSeeds = [lanes]uint32{
	0x5B1F36E9, 0xB8525960, 0x02AB50AA, 0x1DE66D2A, 0x79FF467A, 0x9BB9F8A3, 0x217E7CD2, 0x83E13D2C,
	0xF8D4474F, 0xE39EB970, 0x42C6AE16, 0x993216FA, 0x7B093B5D, 0x98DAFF3C, 0xF718902A, 0x0B1C9CDB,
	0xE58F764B, 0x187636BC, 0x5D7B3BB1, 0xE73DE7DE, 0x92BEC979, 0xCCA6C0B2, 0x304A0979, 0x85AA43D4,
	0x783125BB, 0x6CA8EAA2, 0xE407EAC6, 0x4B5CFC3E, 0x9FBF8C76, 0x15CA20BE, 0xF2CA9FD3, 0x959BD756,
}

// pageChecksum runs 32 variants of FNV-1a side by side over the page, with its checksum taken as zero, and two rows of zeros.
func pageChecksum(page []byte, block uint32) uint16 {
	sums, first := laneSeeds, [rowBytes]byte(page)
	first[8], first[9] = 0, 0
	mixRow(&sums, &first)
	for at := rowBytes; at < len(page); at += rowBytes {
		mixRow(&sums, (*[rowBytes]byte)(page[at:]))
	}
	var zeros [rowBytes]byte
	mixRow(&sums, &zeros)
	mixRow(&sums, &zeros)
	for _, sum := range sums {
		block ^= sum
	}
	return uint16(block%65535 + 1)
}

func mixRow(sums *[lanes]uint32, row *[rowBytes]byte) {
	const prime = 16777619
	for i := range lanes {
		mixed := sums[i] ^ binary.NativeEndian.Uint32(row[4*i:])
		sums[i] = mixed*prime ^ mixed>>17
	}
}
