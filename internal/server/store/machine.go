package store

import (
	"errors"
	"io"
	"log/slog"
	"os"

	"github.com/hashicorp/raft"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// machine applies the log. It has no side effects, since a restarted server
// replays history through it.
type machine struct {
	published *watch.Value[*state.State]
	log       *slog.Logger
}

type applied struct {
	state *state.State
	err   error
}

func (m *machine) Apply(log *raft.Log) any {
	entry, err := commands.DecodeEntry(log.Data)
	if err != nil {
		// Raft has no way to refuse an entry, and going on would skip it.
		m.log.Error("the server must stop", "index", log.Index, "error", err)
		os.Exit(1)
	}
	next, err := commands.Apply(m.published.Get(), log.Index, entry)
	m.published.Set(next)
	return applied{next, err}
}

// StoreConfiguration has Raft count a change of the voters as applied. Until
// then it takes no snapshot.
func (m *machine) StoreConfiguration(uint64, raft.Configuration) {}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) { return snapshot{m.published.Get()}, nil }

func (m *machine) Restore(from io.ReadCloser) error {
	restored, err := readSnapshot(from)
	if err == nil {
		m.published.Set(restored)
	}
	return err
}

func readSnapshot(from io.Reader) (*state.State, error) {
	data, err := io.ReadAll(from)
	if err != nil {
		return nil, err
	}
	return commands.DecodeSnapshot(data)
}

type snapshot struct{ state *state.State }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	data, err := commands.EncodeSnapshot(s.state)
	if err == nil {
		_, err = sink.Write(data)
	}
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
