package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// Store is a server's Raft log and snapshots.
type Store struct {
	dir       string
	logs      checkedLog
	snapshots raft.SnapshotStore
	logger    hclog.Logger
	// generationFile is beside the log, so that it outlasts the loss of that.
	generationFile string
}

func storeDir(stateDir string) string { return filepath.Join(stateDir, "raft") }

// OpenStore opens or makes the store in a state directory.
func OpenStore(stateDir string, log *slog.Logger) (*Store, error) {
	dir := storeDir(stateDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	store := &Store{dir: dir, logger: newLogger(log), generationFile: filepath.Join(stateDir, "generation.json")}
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
func (s *Store) HasLog() (bool, error) {
	return raft.HasExistingState(s.logs, s.logs, raft.NewDiscardSnapshotStore())
}

// Close releases the store.
func (s *Store) Close() error { return s.logs.Close() }

// generationKey is absent until the state has been recovered by force.
var generationKey = []byte("failoverd.generation")

// Generation returns the one that the log belongs to.
func (s *Store) Generation() (model.Generation, error) {
	generation, err := s.logs.GetUint64(generationKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		err = nil
	}
	return model.Generation(generation), err
}

// SetGeneration comes before the first entry of a log.
func (s *Store) SetGeneration(generation model.Generation) error {
	if generation != 0 {
		if err := durable.Save(s.generationFile, generationFormat, generation); err != nil {
			return err
		}
	}
	return s.logs.SetUint64(generationKey, uint64(generation))
}

const generationFormat = 1

// LeastGeneration returns the latest that the server has belonged to, even if its log is gone.
func (s *Store) LeastGeneration() (model.Generation, error) {
	generation, _, err := durable.Load[model.Generation](s.generationFile, generationFormat)
	return generation, err
}

// Replay returns the state after the last entry, whether or not that was committed.
func (s *Store) Replay() (*state.State, error) {
	current := new(state.State)
	index, content, err := s.openSnapshot()
	if err != nil {
		return nil, err
	}
	if content != nil {
		defer content.Close()
		if current, err = readSnapshot(content); err != nil {
			return nil, err
		}
	}
	last, err := s.logs.LastIndex()
	for index++; index <= last && err == nil; index++ {
		var stored raft.Log
		var entry state.Entry
		if err = s.logs.GetLog(index, &stored); err != nil || stored.Type != raft.LogCommand {
			continue
		}
		if entry, err = state.DecodeEntry(stored.Data); err == nil {
			current, _ = current.Apply(index, entry) // A refusal is part of the history.
		}
	}
	return current, err
}

// Seed fills an empty store with a state in which one server is the only voter.
func (s *Store) Seed(from *state.State, name model.MemberName, address model.Address) error {
	alone := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(name), Address: raft.ServerAddress(address)}}}
	_, encoder := raft.NewInmemTransport("")
	sink, err := s.snapshots.Create(raft.SnapshotVersionMax, from.Index, 1, alone, from.Index, encoder)
	if err != nil {
		return err
	}
	return errors.Join(snapshot{from}.Persist(sink), s.SetGeneration(from.Generation), s.logs.SetUint64([]byte("CurrentTerm"), 1))
}
