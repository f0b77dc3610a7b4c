package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// Disk is a server's Raft log and snapshots.
type Disk struct {
	dir       string
	logs      checkedLog
	snapshots raft.SnapshotStore
	logger    hclog.Logger
	// generationFile is beside the log, so that it outlasts the loss of that.
	generationFile string
}

func storeDir(stateDir string) string { return filepath.Join(stateDir, "raft") }

// OpenDisk opens or makes the store in a state directory.
func OpenDisk(stateDir string, log *slog.Logger) (*Disk, error) {
	dir := storeDir(stateDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	store := &Disk{dir: dir, logger: newLogger(log), generationFile: filepath.Join(stateDir, "generation.json")}
	var err error
	if store.snapshots, err = raft.NewFileSnapshotStoreWithLogger(dir, 2, store.logger); err != nil {
		return nil, err
	}
	if err := store.openLog(); errors.Is(err, errDamaged) {
		return nil, fmt.Errorf("cannot open %s: %w; move it away, and put back a copy or use failoverd recover --from", dir, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w; if a server is using it, stop the server first", dir, err)
	}
	return store, nil
}

// HasLog reports whether the server remembers its votes. Snapshots do not hold them.
func (d *Disk) HasLog() (bool, error) {
	return raft.HasExistingState(d.logs, d.logs, raft.NewDiscardSnapshotStore())
}

// Close releases the store.
func (d *Disk) Close() error { return d.logs.Close() }

// generationKey is absent until the state has been recovered by force.
var generationKey = []byte("failoverd.generation")

// Generation returns the one that the log belongs to.
func (d *Disk) Generation() (model.Generation, error) {
	generation, err := d.logs.GetUint64(generationKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		err = nil
	}
	return model.Generation(generation), err
}

// SetGeneration comes before the first entry of a log.
func (d *Disk) SetGeneration(generation model.Generation) error {
	if generation != 0 {
		if err := durable.Save(d.generationFile, generationFormat, generation); err != nil {
			return err
		}
	}
	return d.logs.SetUint64(generationKey, uint64(generation))
}

const generationFormat = 1

// LeastGeneration returns the latest that the server has belonged to, even if its log is gone.
func (d *Disk) LeastGeneration() (model.Generation, error) {
	generation, _, err := durable.Load[model.Generation](d.generationFile, generationFormat)
	return generation, err
}

// Replay returns the state after the last entry, whether or not that was committed.
func (d *Disk) Replay() (*state.State, error) {
	current := new(state.State)
	index, content, err := d.openSnapshot()
	if err != nil {
		return nil, err
	}
	if content != nil {
		defer content.Close()
		if current, err = readSnapshot(content); err != nil {
			return nil, err
		}
	}
	last, err := d.logs.LastIndex()
	for index++; index <= last && err == nil; index++ {
		var stored raft.Log
		var entry commands.Entry
		if err = d.logs.GetLog(index, &stored); err != nil || stored.Type != raft.LogCommand {
			continue
		}
		if entry, err = commands.DecodeEntry(stored.Data); err == nil {
			current, _ = commands.Apply(current, index, entry) // A refusal is part of the history.
		}
	}
	return current, err
}

// Seed fills an empty store with a state in which one server is the only voter.
func (d *Disk) Seed(from *state.State, name model.MemberName, address model.Address) error {
	alone := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(name), Address: raft.ServerAddress(address)}}}
	_, encoder := raft.NewInmemTransport("")
	sink, err := d.snapshots.Create(raft.SnapshotVersionMax, from.Index, 1, alone, from.Index, encoder)
	if err != nil {
		return err
	}
	return errors.Join(snapshot{from}.Persist(sink), d.SetGeneration(from.Generation), d.logs.SetUint64([]byte("CurrentTerm"), 1))
}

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
