package store

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/testkit/formattest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// format1 is the state directory of the follower s2 after a failover, a game day, a
// switchover and a pause. It has the whole log, and snapshots at the entries 103 and 139.
func format1(t *testing.T) (stateDir string) {
	stateDir = formattest.Copy(t, "cluster")
	archive, err := zip.OpenReader(filepath.Join(stateDir, "raft.zip"))
	must.Do(t, err)
	defer archive.Close()
	must.Do(t, os.CopyFS(stateDir, archive))
	return stateDir
}

func open(t *testing.T, stateDir string) *Disk {
	store, err := OpenOrReplaceDisk(stateDir, slog.New(slog.DiscardHandler))
	must.Do(t, err)
	t.Cleanup(func() { must.Do(t, store.Close()) })
	return store
}

// isAsSaved compares a state with what drctl state save got from the leader at that moment.
func isAsSaved(t *testing.T, got *state.State) {
	t.Helper()
	text, err := os.ReadFile(formattest.Copy(t, "cluster") + "/saved-state.json")
	must.Do(t, err)
	var saved struct{ State json.RawMessage }
	must.Do(t, json.Unmarshal(text, &saved))
	formattest.Holds(t, got, saved.State)
	orders := got.Service("orders")
	if is := fmt.Sprintf("%d %s %d %d", got.Index, orders.Holder, orders.Epoch, len(got.Runs)); is != "146 db2 4 4" {
		t.Errorf("the index, holder, epoch and count of runs are %s", is)
	}
}

func TestFormat1SavedStateStillOpens(t *testing.T) {
	text, err := os.ReadFile(formattest.Copy(t, "cluster") + "/saved-state.json")
	must.Do(t, err)
	saved, err := commands.DecodeSnapshot(text)
	must.Do(t, err)
	isAsSaved(t, saved)
}

func TestFormat1StoreReplaysFromAnyWholeSnapshotOrFromNone(t *testing.T) {
	for name, harm := range map[string]func(snapshots string) error{
		"as it was":                    func(string) error { return nil },
		"with its newest one damaged":  func(dir string) error { return os.Truncate(dir+"/3-139-1798540101284/state.bin", 100) },
		"with nothing but its entries": os.RemoveAll,
	} {
		t.Run(name, func(t *testing.T) {
			dir := format1(t)
			must.Do(t, harm(filepath.Join(storeDir(dir), "snapshots")))
			replayed, err := open(t, dir).Replay()
			must.Do(t, err)
			isAsSaved(t, replayed)
		})
	}
}

func TestRaftStartsOnAFormat1Store(t *testing.T) {
	store := open(t, format1(t))
	var published watch.Value[*state.State]
	_, transport := raft.NewInmemTransport("")
	node, err := raft.NewRaft(newSettings("s2", store.logger), &machine{published: &published}, store.logs, store.logs, store.snapshots,
		transport)
	must.Do(t, err)
	defer func() { must.Do(t, node.Shutdown().Error()) }()
	if is := fmt.Sprint(published.Get().Index, node.LastIndex(), node.CurrentTerm(), len(voters(node))); is != "139 146 3 3" {
		t.Errorf("the snapshot's index, the last index, the term and the count of voters are %s", is)
	}
}

func TestAnEntryFromALaterReleaseStopsAReplay(t *testing.T) {
	store := open(t, format1(t))
	must.Do(t, store.logs.StoreLog(&raft.Log{Index: 147, Term: 3, Data: []byte(`{"format":99,"kind":"pause","body":{}}`)}))
	if _, err := store.Replay(); err == nil || !strings.Contains(err.Error(), "upgrade this server") {
		t.Errorf("got %v", err)
	}
}

func TestFormat1GenerationStillOpens(t *testing.T) {
	dir := formattest.Copy(t, "cluster")
	formattest.Record(t, filepath.Join(dir, "generation.json"), open(t, dir).LeastGeneration)
}
