package rescue

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/server/store"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const allOff = "s2, s3, db1, db2 are off"

func openStore(stateDir string) *store.Disk {
	return must.Get(store.OpenDisk(stateDir, slog.New(slog.DiscardHandler)))
}

// snapshot adds the site's state to the store of s1 as a snapshot, and returns the file with its content.
func (s *site) snapshot() string {
	dir := s.dirs["s1"]
	opened := openStore(dir.StateDir())
	must.Do(s.t, opened.Seed(s.state, "s1", dir.Address), opened.Close())
	return must.Get(filepath.Glob(fmt.Sprintf("%s/raft/snapshots/1-%d-*/state.bin", dir.StateDir(), s.state.Index)))[0]
}

// log adds an entry to the log of s1, and applies it to the site's state.
func (s *site) log(command commands.Command) {
	entry := commands.Entry{Command: command}
	s.state = must.Get(commands.Apply(s.state, s.state.Index+1, entry))
	log := must.Get(raftboltdb.NewBoltStore(filepath.Join(s.dirs["s1"].StateDir(), "raft", "raft.db")))
	must.Do(s.t, log.StoreLog(&raft.Log{Index: s.state.Index, Term: 1, Data: must.Get(entry.Encode())}), log.Close())
}

func (s *site) save(content []byte) (file string) {
	file = filepath.Join(s.t.TempDir(), "saved-state.json")
	must.Do(s.t, os.WriteFile(file, content, 0o600))
	return file
}

func (s *site) stored(stateDir string) *state.State {
	opened := openStore(stateDir)
	defer opened.Close()
	return must.Get(opened.Replay())
}

// recover returns the state that s1 would start from, having checked what holds after every recovery.
func (s *site) recover(file, typed string) *state.State {
	s.t.Helper()
	must.Do(s.t, Recover(s.t.Context(), s.dirs["s1"], file, s.typing(typed)))
	next := s.stored(s.dirs["s1"].StateDir())
	must.Equal(s.t, "the servers", next.Topology.ServerNames(), []model.MemberName{"s1"})
	must.Equal(s.t, "paused, in a later generation", next.Paused && next.Generation > s.state.Generation, true)
	return next
}

func TestRecoverReplaysTheLogAndKeepsTheOldState(t *testing.T) {
	s := newSite(t)
	s.snapshot()
	s.log(commands.Pause{Service: "orders", Paused: true})
	s.witness("db2")
	next := s.recover("", "s2, s3, db1 are off")
	must.Equal(t, "the pause that only the log has", next.Service("orders").Paused, true)
	s.wantPrinted("Agents that answer: db2.", "drctl failover orders --accept-data-loss")
	kept := must.Get(filepath.Glob(s.dirs["s1"].StateDir() + ".kept-*"))
	must.Equal(t, "the index of the state that is kept", s.stored(kept[0]).Index, 11)
}

func TestRecoverBelievesAnAgentThatKnowsOfALaterPrimary(t *testing.T) {
	s := newSite(t)
	s.snapshot()
	s.witness("db2", func(a *model.Assignment) { a.Version, a.Epoch, a.Holder, a.SystemID = 50, 4, "db2", "7" })
	orders := s.recover("", "s2, s3, db1 are off").Service("orders")
	must.Equal(t, "the primary", orders.Holder, "db2")
	must.Equal(t, "every epoch that may have been used is revoked", orders.Revoked > fencing.Epoch(4), true)
}

func TestRecoverFromASavedFileNeedsNoStateOfItsOwn(t *testing.T) {
	for name, encoding := range map[string]encoding.Encoding{
		"as saved": unicode.UTF8, "from Notepad": unicode.UTF8BOM, "from PowerShell": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			file := s.save(must.Get(encoding.NewEncoder().Bytes(must.Get(commands.EncodeSnapshot(s.state)))))
			must.Equal(t, "the primary", s.recover(file, allOff).Service("orders").Holder, "db1")
		})
	}
}

func TestRecoverGoesBackToAnOlderSnapshotWhenTheNewestIsDamaged(t *testing.T) {
	for name, damage := range map[string]func(file string) error{
		"cut short":      func(file string) error { return os.Truncate(file, 100) },
		"missing":        os.Remove,
		"no description": func(file string) error { return os.Truncate(filepath.Join(filepath.Dir(file), "meta.json"), 0) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.snapshot()
			s.log(commands.Pause{Service: "orders", Paused: true})
			must.Do(t, damage(s.snapshot()))
			must.Equal(t, "the pause that the older snapshot lacks", s.recover("", allOff).Service("orders").Paused, true)
		})
	}
}

func TestRefusedRecoveryChangesNothing(t *testing.T) {
	type attempt struct {
		*site
		on          model.MemberName
		file, typed string
	}
	moveServer := func(a *attempt) {
		a.state.Topology.Servers["s1"] = a.state.Topology.Servers["s2"]
		a.file = a.save(must.Get(commands.EncodeSnapshot(a.state)))
	}
	for _, test := range []struct {
		want    string
		prepare func(*attempt)
	}{
		{"not of a server", func(a *attempt) { a.on = "db1" }},
		{"this server has no state", func(a *attempt) { a.on = "s2" }},
		{"stop the server first", func(a *attempt) {
			opened := openStore(a.dirs["s1"].StateDir())
			a.t.Cleanup(func() { must.Do(a.t, opened.Close()) })
		}},
		{"no such file", func(a *attempt) { a.file = filepath.Join(a.t.TempDir(), "absent") }},
		{"drctl state save did not write it", func(a *attempt) { a.file = a.t.TempDir() }},
		{"the snapshot is damaged", func(a *attempt) { a.file = a.save([]byte(`{"format": 1`)) }},
		{"which a later release wrote", func(a *attempt) { a.file = a.save([]byte(`{"format": 999}`)) }},
		{"the state has no server s1 at", moveServer},
		{`of a cluster "boxoffice"`, func(a *attempt) {
			a.state.Topology.Cluster = "other"
			a.file = a.save(must.Get(commands.EncodeSnapshot(a.state)))
		}},
		{"the servers have a leader, as s2 says", func(a *attempt) { answer(a.site, "s2", api.RoutePing, api.Ping{Current: true}) }},
		{"stop every other server first; these answer: s3", func(a *attempt) { answer(a.site, "s3", api.RoutePing, api.Ping{}) }},
		{"db2 belongs to another formation", func(a *attempt) { a.witness("db2", func(a *model.Assignment) { a.Formation = "second" }) }},
		{"not confirmed", func(a *attempt) { a.typed = "s2, s3 are off" }},
	} {
		t.Run(test.want, func(t *testing.T) {
			t.Parallel()
			a := attempt{site: newSite(t), on: "s1", typed: allOff}
			snapshot := a.snapshot()
			test.prepare(&a)
			must.Fail(t, Recover(t.Context(), a.dirs[a.on], a.file, a.typing(a.typed)), test.want)
			must.Get(os.Stat(snapshot))
			must.Equal(t, "other state directories", must.Get(filepath.Glob(a.dirs[a.on].StateDir()+".*")), nil)
		})
	}
}
