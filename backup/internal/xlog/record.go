package xlog

import (
	"bytes"
	"os"
	"path/filepath"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// A record's header has its operation at offset 16 and its resource manager at 17.
const (
	managerXLOG    = 0
	opSwitch       = 0x40
	opRestorePoint = 0x70

	managerTransaction = 1
	opCommit           = 0x00
	opCommitPrepared   = 0x30

	// PostgreSQL counts microseconds from the year 2000.
	epochMicros = 946_684_800_000_000
)

// isSwitch takes the last eight bytes of a record's header.
func isSwitch(tail []byte) bool { return tail[0]&0xF0 == opSwitch && tail[1] == managerXLOG }

// endsSwitch reports whether lead is the end of a switch record, which is a bare
// header, that was split between two segments. The second then holds nothing else.
func endsSwitch(lead []byte) bool {
	return (len(lead) == 8 || len(lead) == 16) && isSwitch(lead[len(lead)-8:])
}

// note takes in the record that begins with head.
func (c *Contents) note(start wal.LSN, head []byte) {
	switch op, manager := head[16], head[17]; {
	case manager == managerTransaction && (op&0x70 == opCommit || op&0x70 == opCommitPrepared):
		if data := mainData(head); len(data) >= 8 {
			if at := time.UnixMicro(int64(order.Uint64(data)) + epochMicros).UTC(); at.After(c.LastCommit) {
				c.LastCommit = at
			}
		}
	case manager == managerXLOG && op&0xF0 == opRestorePoint:
		if data := mainData(head); len(data) > 8 {
			name, _, _ := bytes.Cut(data[8:], []byte{0})
			c.Points = append(c.Points, Point{string(name), start})
		}
	}
}

// mainData returns the data of a record that refers to no block.
func mainData(head []byte) []byte {
	const topLevelXID, origin, longData, shortData = 252, 253, 254, 255
	for rest := head[recordHeader:]; len(rest) >= 5; {
		switch rest[0] {
		case topLevelXID:
			rest = rest[5:]
		case origin:
			rest = rest[3:]
		case longData:
			return rest[5:]
		case shortData:
			return rest[2:]
		default:
			return nil
		}
	}
	return nil
}

// leadHead returns the head of the record that runs into this segment, or nil.
func (s *Scanner) leadHead(dir string) []byte {
	before := s.Size.Holding(s.begin) - 1
	if s.Size.Holding(s.leadStart) != before {
		return nil
	}
	file, err := os.Open(filepath.Join(dir, s.Size.Name(s.firstTimeline, before)))
	if err != nil {
		return nil
	}
	defer file.Close()
	var head []byte
	page := make([]byte, s.pageSize)
	for at := s.leadStart; len(head) < headBytes; {
		if at >= s.begin {
			return append(head, s.lead...)
		}
		address := at &^ wal.LSN(s.pageSize-1)
		if _, err := file.ReadAt(page, int64(address-s.Size.Start(before))); err != nil || wal.LSN(order.Uint64(page[8:])) != address {
			return nil
		}
		head = append(head, page[at-address:]...)
		at = address + wal.LSN(s.pageSize) + shortPageHeader
	}
	return head
}
