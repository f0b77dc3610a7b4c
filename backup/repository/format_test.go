package repository_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/dirstore"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// Every release must read testdata/format1, so it is never written again. It has
// real WAL in segments of 32 MB, and a backup of a few made-up files.
const (
	format1       = "testdata/format1/"
	format1Backup = backup.ID("20261226-071549-m3fpn3")
)

func openFormat1(t *testing.T) *repo {
	key, err := seal.ParseKey(readFile(t, format1+"key.txt"))
	must.Do(t, err)
	store := dirstore.New(format1 + "repository")
	systems, err := repository.Open("old", store, key).Systems(t.Context(), "orders")
	must.Do(t, err)
	must.Equal(t, "systems", systems, []backup.SystemID{"7723508039267852976"})
	r := newRepo(t, "old", key, systems[0])
	objects, err := store.List(t.Context(), "orders/")
	must.Do(t, err)
	for _, o := range objects {
		must.Do(t, r.store.Put(t.Context(), o.Key, readFile(t, format1+"repository/"+o.Key)))
	}
	return r
}

func TestFormat1StillRestores(t *testing.T) {
	r := openFormat1(t)
	plan := r.mustPlan(backup.Target{Name: "release"})
	b := plan.Summary().Backup
	must.Equal(t, "the backup", fmt.Sprint(b.ID, " ", b.Node, " ", b.Stop, " ", b.PostgresVersion, " ", b.Verified),
		string(format1Backup)+" db1 0/4000100 on timeline 1 15 true")
	must.Equal(t, "windows", r.catalog().Windows, []backup.Window{{
		From: time.Date(2026, 12, 26, 7, 15, 49, 468487000, time.UTC), To: time.Date(2026, 12, 26, 7, 15, 50, 387946000, time.UTC), Backup: b.ID,
	}})

	var sums []string
	for _, name := range plan.Summary().WAL {
		sum := crc32.NewIEEE()
		must.Do(t, plan.FetchWAL(t.Context(), name, sum))
		sums = append(sums, fmt.Sprintf("%s %08x", short(name), sum.Sum32()))
	}
	must.Equal(t, "the WAL", sums, []string{"00000002.history d539bf07", "1:2 17ce039d", "1:3 73779aa0", "1:4 c5770e3f", "2:5 248d7186"})

	dir := t.TempDir()
	must.Do(t, plan.Extract(t.Context(), dir, backup.ExtractOptions{}))
	for name, want := range map[string]string{
		"PG_VERSION": "15\n", "base/5/empty": "", "base/5/large": strings.Repeat("0123456789abcdef", 200000),
		"pg_tblspc/16384/PG_15_202209061/5/16385": "in a tablespace\n",
	} {
		must.Equal(t, name+" is intact", string(readFile(t, filepath.Join(dir, name))) == want, true)
	}
}

// This reads an object as docs/backup-format.md says to, with none of our code.
func TestPayloadIsPlainAgeAndZstd(t *testing.T) {
	r := openFormat1(t)
	const history = "1\t0/100\tno reason\n"
	must.Do(t, r.push("00000003.history", []byte(history)))
	line, payload, _ := bytes.Cut(r.read("wal/00000003.history"), []byte("\n"))
	identities, err := age.ParseIdentities(bytes.NewReader(r.key.File()))
	must.Do(t, err)
	compressed, err := age.Decrypt(bytes.NewReader(payload), identities...)
	must.Do(t, err)
	decoder, err := zstd.NewReader(compressed)
	must.Do(t, err)
	defer decoder.Close()
	content, err := io.ReadAll(decoder)
	must.Do(t, err)
	must.Equal(t, "the content", string(content), history)
	want := fmt.Sprintf(`{"name":"wal/00000003.history","recipient":"%s","bytes":18,"digest":"%x","stored":"%x","payload_bytes":%d,`+
		`"lineage":[{"timeline":1,"lsn":"0/0"},{"timeline":3,"lsn":"0/100"}]}`,
		r.key, xxh3.Hash128(content).Bytes(), xxh3.Hash128(payload).Bytes(), len(payload))
	must.Equal(t, "the header", string(line)+"\n", string(frame(1, []byte(want))))
}

func TestEveryFlippedByteIsNoticed(t *testing.T) {
	r := openFormat1(t)
	const name = "wal/00000002.history"
	for offset := range len(r.read(name)) {
		r.flip(name, offset)
		must.FailAs(t, r.FetchWAL(t.Context(), path.Base(name), io.Discard), backup.ErrDamaged, name)
		r.flip(name, offset)
	}
}

func TestObjectUnderAnotherNameIsDamaged(t *testing.T) {
	r := openFormat1(t)
	r.write(partObject(format1Backup, 0), r.read(partObject(format1Backup, 1)))
	_, err := r.plan(backup.Target{})
	must.FailAs(t, err, backup.ErrDamaged, `it holds "`+partObject(format1Backup, 1))
}

func TestWrongKeyIsNamedBeforeAnythingIsCopied(t *testing.T) {
	r := openFormat1(t)
	other := r.copy("old", newKey(t))
	_, err := other.plan(backup.Target{})
	must.FailAs(t, err, backup.ErrWrongKey, fmt.Sprintf("it is encrypted for %s and the key given is %s", r.key, other.key))
	_, err = r.copy("old", r.key.Public()).plan(backup.Target{})
	must.FailAs(t, err, backup.ErrWrongKey, "the public key cannot read")
}

func TestNewerFormatIsRefused(t *testing.T) {
	r := openFormat1(t)
	r.write("backups/"+string(format1Backup), frame(2, []byte("whatever comes next")))
	_, err := r.plan(backup.Target{})
	must.Equal(t, "the error", fmt.Sprint(err), "repository old: orders/7723508039267852976/backups/20261226-071549-m3fpn3: "+
		"it has format 2 and this release reads format 1; run the release that wrote it, or a later one")
}
