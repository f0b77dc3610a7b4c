package repository_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must.Do(t, err)
	return data
}

func (r *repo) push(name string, content []byte) error {
	path := filepath.Join(r.t.TempDir(), name)
	must.Do(r.t, os.WriteFile(path, content, 0o600))
	return r.PushWAL(r.t.Context(), path)
}

func (r *repo) wantWAL(name string, want []byte) {
	r.t.Helper()
	var got bytes.Buffer
	must.Do(r.t, r.FetchWAL(r.t.Context(), name, &got))
	if !bytes.Equal(got.Bytes(), want) {
		r.t.Fatalf("%s came back different, with %d bytes for %d", name, got.Len(), len(want))
	}
}

func TestPushWAL(t *testing.T) {
	t.Parallel()
	d := adopt(t, pgtest.Start(t))
	d.SwitchWAL()
	d.Exec("CREATE TABLE events AS SELECT 1", "SELECT pg_create_restore_point('first')")
	paths := d.SwitchWAL()
	name, content := filepath.Base(paths[len(paths)-1]), readFile(t, paths[len(paths)-1])

	t.Run("SameBytesTwiceChangeNothing", func(t *testing.T) {
		r := newRepo(t, "main", d.key, d.system)
		must.Do(t, r.push(name, content))
		names, stored := r.names(""), r.read(walObject(name))
		must.Do(t, r.push(name, content))
		must.Equal(t, "objects", r.names(""), names)
		must.Equal(t, "unchanged", bytes.Equal(r.read(walObject(name)), stored), true)
	})
	t.Run("DifferentBytesAreKeptAside", func(t *testing.T) {
		r := newRepo(t, "main", d.key, d.system)
		must.Do(t, r.push(name, content))
		for range 2 {
			must.FailAs(t, r.push(name, bytes.Replace(content, []byte("first\x00"), []byte("other\x00"), 1)), backup.ErrConflict, name+".conflict-")
		}
		r.wantWAL(name, content)
		must.Equal(t, "WAL objects and points", []int{len(r.names("wal/")), len(r.names("points/"))}, []int{2, 1})
		must.Do(t, r.PushWAL(t.Context(), paths[0]))

		must.Do(t, r.push("00000002.history", []byte("1\t0/100\tone\n")))
		must.FailAs(t, r.push("00000002.history", []byte("1\t0/200\tanother\n")), backup.ErrConflict, "only one primary")
	})
	t.Run("DamagedCopyIsNotTakenForTheSame", func(t *testing.T) {
		r := newRepo(t, "main", d.key, d.system)
		must.Do(t, r.push(name, content))
		r.flip(walObject(name), -1)
		must.FailAs(t, r.push(name, content), backup.ErrConflict, "the archived one is damaged")
	})
	t.Run("PublicKeyWritesButCannotRead", func(t *testing.T) {
		r := newRepo(t, "main", d.key.Public(), d.system)
		must.Do(t, r.push(name, content))
		must.FailAs(t, r.FetchWAL(t.Context(), name, io.Discard), backup.ErrWrongKey, "the public key cannot read")
		r.copy("main", d.key).wantWAL(name, content)
	})
	t.Run("WhatIsNotTheNamedSegmentIsRefused", func(t *testing.T) {
		r := newRepo(t, "main", d.key, d.system)
		must.FailAs(t, r.push(name+".partial", content), nil, "is not the name of a WAL segment")
		must.Fail(t, r.push(name, content[:8192]), "not the size of a segment")
		must.Fail(t, r.push(segment(1, 200), content), "recycled or not written yet")
		must.Fail(t, r.push(name, slices.Concat(content[:8192], make([]byte, len(content)-8192))), "unfinished")
		must.FailAs(t, r.push("00000002.history", nil), nil, "at least one ancestor")
		must.FailAs(t, newRepo(t, "main", d.key, "1").push(name, content), nil, "not to 1")
		must.Equal(t, "objects", r.names(""), nil)
	})

	// Records of many sizes put commits, and the switch itself, across boundaries.
	d.Exec(`DO $$ BEGIN FOR i IN 1..1500 LOOP PERFORM pg_logical_emit_message(true, '', repeat('x', i * 7)); COMMIT; END LOOP; END $$`,
		"SELECT pg_logical_emit_message(true, '', repeat('x', 3000000))")
	d.SwitchWAL()
	d.Exec(`DO $$ DECLARE room int; BEGIN LOOP
		room := 1048576 - (pg_current_wal_insert_lsn() - '0/0') % 1048576;
		EXIT WHEN room <= 16;
		PERFORM pg_logical_emit_message(false, '', repeat('x', CASE WHEN room > 9000 THEN 4000 WHEN room > 250 THEN 100 ELSE room - 60 END));
		END LOOP; PERFORM pg_switch_wal(); END $$`)
	r := d.repo("main")
	for _, path := range d.SwitchWAL() {
		must.Do(t, r.PushWAL(t.Context(), path))
		r.wantWAL(filepath.Base(path), readFile(t, path))
	}
}

func TestSegmentLargerThanAnObjectComesBackWhole(t *testing.T) {
	t.Parallel()
	server := pgtest.Init(t, "--wal-segsize=64")
	server.Configure("min_wal_size = 128MB")
	server.Start()
	r := adopt(t, server).repo("main")
	path := server.SwitchWAL()[0]
	must.Do(t, errors.Join(r.PushWAL(t.Context(), path), r.PushWAL(t.Context(), path)))
	r.wantWAL(filepath.Base(path), readFile(t, path))
	r.remove(r.names("wal/")[1])
	must.FailAs(t, r.FetchWAL(t.Context(), filepath.Base(path), io.Discard), backup.ErrNotFound, ".piece-")
}
