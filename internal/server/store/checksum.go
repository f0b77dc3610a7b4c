package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// checkedLog keeps a checksum in each entry's extensions, which nothing else
// uses. bbolt has none, and an entry that has changed on disk would give this
// server, and any that it leads, another state than the rest.
type checkedLog struct{ *raftboltdb.BoltStore }

func checksum(entry *raft.Log) []byte {
	sum := crc32.NewIEEE()
	_, _ = fmt.Fprintf(sum, "%d %d %d ", entry.Index, entry.Term, uint8(entry.Type))
	_, _ = sum.Write(entry.Data)
	return binary.BigEndian.AppendUint32(nil, sum.Sum32())
}

func (l checkedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l checkedLog) StoreLogs(entries []*raft.Log) error {
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		summed[i] = new(*entry)
		summed[i].Extensions = checksum(entry)
	}
	return l.BoltStore.StoreLogs(summed)
}

// GetLog accepts an entry with no checksum, as a build from before checksums wrote it.
func (l checkedLog) GetLog(index uint64, entry *raft.Log) error {
	if err := l.BoltStore.GetLog(index, entry); err != nil {
		return err
	}
	if entry.Index != index || (len(entry.Extensions) > 0 && !bytes.Equal(entry.Extensions, checksum(entry))) {
		return fmt.Errorf("entry %d does not match its checksum", index)
	}
	entry.Extensions = nil
	return nil
}
