package restore

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/failoverd/failoverd/backup"
)

// The layout of WAL, which is the same in PostgreSQL 15 to 18.
const (
	shortPageHeader = 24
	longPageHeader  = 40
	pageContinues   = 1
	pageIsLong      = 2

	recordHeader = 24
	crcOffset    = 20
	// keptBytes of a record hold all that is read of it, and a tablespace's whole.
	keptBytes = 2048
)

var (
	native        = binary.NativeEndian
	postgresEpoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
)

type recordKind int

const (
	otherRecord recordKind = iota
	switchRecord
	restorePointRecord
	commitRecord
	abortRecord
	prepareRecord
	tablespaceRecord
)

// record is the beginning of a WAL record.
type record struct {
	start, end backup.LSN
	length     int
	head       []byte
	// The first split bytes are on one page, and the rest go on at resume.
	split  int
	resume backup.LSN
}

func (r *record) kind() recordKind {
	const xlog, transaction, tablespace = 0, 1, 5
	info := r.head[16] & 0xF0
	switch manager := r.head[17]; {
	case manager == xlog && info == 0x40:
		return switchRecord
	case manager == xlog && info == 0x70:
		return restorePointRecord
	case manager == tablespace && info == 0:
		return tablespaceRecord
	case manager == transaction:
		switch info & 0x70 {
		case 0x00, 0x30:
			return commitRecord
		case 0x20, 0x40:
			return abortRecord
		case 0x10:
			return prepareRecord
		}
	}
	return otherRecord
}

// data is what was kept of the content of a record that refers to no block.
func (r *record) data() []byte {
	const shortData, longData, origin, topTransaction = 255, 254, 253, 252
	for at := recordHeader; at+5 <= len(r.head); {
		switch r.head[at] {
		case shortData:
			return r.head[at+2:]
		case longData:
			return r.head[at+5:]
		case origin:
			at += 3
		case topTransaction:
			at += 5
		default:
			return nil
		}
	}
	return nil
}

// stamp is the time with which a commit, an abort or a restore point begins.
func (r *record) stamp() time.Time {
	data := r.data()
	if len(data) < 8 {
		return time.Time{}
	}
	return time.UnixMicro(postgresEpoch.UnixMicro() + int64(native.Uint64(data))).UTC()
}

// patch replaces bytes of the WAL.
type patch struct {
	at    backup.LSN
	bytes []byte
}

// inPlace turns the creation of a tablespace into that of one with an empty
// location, which PostgreSQL makes inside the data directory.
func (r *record) inPlace() ([]patch, error) {
	const oidBytes = 4
	data := r.data()
	if len(r.head) != r.length || len(data) <= oidBytes || checksum(r.head) != native.Uint32(r.head[crcOffset:]) {
		return nil, fmt.Errorf("the record at %s that creates a tablespace cannot be read", r.start)
	}
	location := r.length - len(data) + oidBytes
	r.head[location] = 0
	return []patch{
		{r.address(location), []byte{0}},
		{r.address(crcOffset), native.AppendUint32(nil, checksum(r.head))},
	}, nil
}

func (r *record) address(offset int) backup.LSN {
	if offset < r.split {
		return r.start + backup.LSN(offset)
	}
	return r.resume + backup.LSN(offset-r.split)
}

func checksum(whole []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	return crc32.Update(crc32.Checksum(whole[recordHeader:], table), table, whole[:crcOffset])
}

// walker finds the records in consecutive pages.
type walker struct {
	// visit must not keep the record.
	visit func(*record) error
	// current is under way while missing is above zero.
	current record
	missing int
	kept    [keptBytes]byte
}

func aligned(n int) int { return (n + 7) &^ 7 }

// page visits the records that end on a page, and reports whether one of them
// ended the segment.
func (w *walker) page(address backup.LSN, page []byte) (switched bool, err error) {
	if backup.LSN(native.Uint64(page[8:])) != address {
		return false, fmt.Errorf("the page at %s is not part of this WAL", address)
	}
	flags, at := native.Uint16(page[2:]), shortPageHeader
	if flags&pageIsLong != 0 {
		at = longPageHeader
	}
	switch continued := int(native.Uint32(page[16:])); {
	case flags&pageContinues == 0:
		// A crash may have cut the record under way short.
		w.missing = 0
	case w.missing == 0:
		// The end of a record that began before the first segment.
		at += aligned(continued)
	case w.missing != continued:
		return false, fmt.Errorf("the page at %s does not continue the record at %s", address, w.current.start)
	case w.current.resume == 0:
		w.current.resume = address + backup.LSN(at)
	}
	for r := &w.current; at < len(page); {
		if w.missing == 0 {
			w.missing = int(native.Uint32(page[at:]))
			if w.missing < recordHeader {
				return false, fmt.Errorf("there is no record at %s", address+backup.LSN(at))
			}
			*r = record{start: address + backup.LSN(at), length: w.missing, split: len(page) - at, head: w.kept[:0]}
		}
		part := page[at:min(at+w.missing, len(page))]
		if len(part) == r.length {
			r.head = part
		} else {
			r.head = append(r.head, part[:min(len(part), keptBytes-len(r.head))]...)
		}
		at += aligned(len(part))
		if w.missing -= len(part); w.missing > 0 {
			break
		}
		r.end = address + backup.LSN(at)
		if err := w.visit(r); err != nil {
			return false, err
		}
		if r.kind() == switchRecord {
			return true, nil
		}
	}
	return false, nil
}

// mayCreateTablespace reports whether the record under way may need a patch.
func (w *walker) mayCreateTablespace() bool {
	return w.missing > 0 && (len(w.current.head) < recordHeader || w.current.kind() == tablespaceRecord)
}
