package store

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/failoverd/failoverd/internal/core/state"
)

// usedStore has a snapshot at entry 10, and the entries from 8 to 99.
func usedStore(t *testing.T) (stateDir string) {
	stateDir = t.TempDir()
	store, err := OpenDisk(stateDir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	var entries []*raft.Log
	for index := uint64(8); index < 100; index++ {
		entries = append(entries, &raft.Log{Index: index, Term: 1, Data: []byte("orders")})
	}
	entries[1].Data = []byte("covered")
	// The first has no checksum.
	if err := errors.Join(store.Seed(&state.State{Index: 10}, "s1", "s1:1"),
		store.logs.BoltStore.StoreLog(entries[0]), store.logs.StoreLogs(entries[1:]), store.Close()); err != nil {
		t.Fatal(err)
	}
	return stateDir
}

func TestOnlyADamagedStoreIsReplaced(t *testing.T) {
	page := os.Getpagesize()
	for name, test := range map[string]struct {
		files  string
		damage func([]byte) []byte
	}{
		"none":             {},
		"a short log":      {"raft.db", func(b []byte) []byte { return b[:3*page] }},
		"no header":        {"raft.db", func(b []byte) []byte { clear(b[:2*page]); return b }},
		"no first header":  {"raft.db", func(b []byte) []byte { clear(b[:page]); return b }},
		"no second header": {"raft.db", func(b []byte) []byte { clear(b[page : 2*page]); return b }},
		"no pages":         {"raft.db", func(b []byte) []byte { clear(b[2*page:]); return b }},
		"a flipped bit":    {"raft.db", func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("orders"), []byte("orderr")) }},
		"a short snapshot": {"snapshots/*/state.bin", func(b []byte) []byte { return b[:len(b)/2] }},
		"a bare snapshot":  {"snapshots/*/meta.json", func([]byte) []byte { return nil }},
		"an older snapshot": {
			"snapshots/*/meta.json", func(b []byte) []byte { return bytes.Replace(b, []byte(`"Index":10`), []byte(`"Index":5`), 1) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, damaged := usedStore(t), test.damage != nil
			if damaged {
				files, _ := filepath.Glob(filepath.Join(storeDir(dir), test.files))
				content, err := os.ReadFile(files[0])
				if err := errors.Join(err, os.WriteFile(files[0], test.damage(content), 0o600)); err != nil {
					t.Fatal(err)
				}
			}
			store, err := OpenOrReplaceDisk(dir, slog.New(slog.DiscardHandler))
			if err != nil {
				t.Fatal(err)
			}
			defer store.Close()
			hasLog, err := store.HasLog()
			if _, missing := os.Stat(storeDir(dir) + ".damaged"); err != nil || hasLog == damaged || (missing == nil) != damaged {
				t.Errorf("it has a log: %t (%v); the kept store: %v", hasLog, err, missing)
			}
		})
	}
}

func TestAStoreInUseIsNotReplaced(t *testing.T) {
	t.Parallel()
	dir, log := usedStore(t), slog.New(slog.DiscardHandler)
	store, err := OpenDisk(dir, log)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if _, err := OpenOrReplaceDisk(dir, log); err == nil || errors.Is(err, errDamaged) {
		t.Errorf("a second server got %v", err)
	}
}

func TestDamageThatASnapshotCoversCostsNothing(t *testing.T) {
	dir := usedStore(t)
	file := filepath.Join(storeDir(dir), logFile)
	content, err := os.ReadFile(file)
	if err := errors.Join(err, os.WriteFile(file, bytes.ReplaceAll(content, []byte("covered"), []byte("coveret")), 0o600)); err != nil {
		t.Fatal(err)
	}
	store, err := OpenDisk(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	first, _ := store.logs.FirstIndex()
	if last, _ := store.logs.LastIndex(); first != 10 || last != 99 {
		t.Errorf("it has the entries from %d to %d", first, last)
	}
}

func TestTheGenerationOutlastsTheLog(t *testing.T) {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	store, err := OpenDisk(dir, log)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(store.SetGeneration(7), store.Close(), os.RemoveAll(storeDir(dir))); err != nil {
		t.Fatal(err)
	}
	if store, err = OpenDisk(dir, log); err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if generation, err := store.LeastGeneration(); generation != 7 || err != nil {
		t.Errorf("LeastGeneration = %d, %v", generation, err)
	}
}
