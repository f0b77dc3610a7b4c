package repository_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
	"github.com/failoverd/failoverd/internal/testkit/storetest"
)

func (r *repo) check(options repository.CheckOptions) repository.Checked {
	r.t.Helper()
	checked, err := r.Check(r.t.Context(), options)
	must.Do(r.t, err)
	return checked
}

func (r *repo) halve(name string) { r.write(name, r.read(name)[:len(r.read(name))/2]) }

// lock keeps every object from being removed, as Object Lock does.
func (r *repo) lock() {
	r.store.Before = func(_ context.Context, call storetest.Call, _ string) error {
		if call == storetest.CallDelete {
			return backup.ErrLocked
		}
		return nil
	}
}

// restoreFrom reads all that a restore to the latest moment needs, and returns what it said on the way.
func restoreFrom(t *testing.T, archives ...*repository.Archive) (said string, err error) {
	plan, err := repository.NewSource(archives...).Plan(t.Context(), backup.Target{})
	if err != nil {
		return "", err
	}
	err = plan.Extract(t.Context(), t.TempDir(), backup.ExtractOptions{Workers: 1, Warn: func(err error) { said += err.Error() }})
	for _, name := range plan.Summary().WAL {
		if err == nil {
			err = plan.FetchWAL(t.Context(), name, io.Discard)
		}
	}
	return said + strings.Join(plan.Summary().Detours, "\n"), err
}

func TestDamageShowsAndIsMended(t *testing.T) {
	t.Parallel()
	d := adopt(t, pgtest.StartSmall(t))
	d.Exec("CREATE TABLE events AS SELECT 1")
	standby, good := d.Standby(), d.repo("good")
	b := take(t, d.source(), good, backup.TakeOptions{})
	d.Exec(noise("large", 100), "SELECT pg_create_restore_point('point')")
	paths := d.SwitchWAL()
	middle := walObject(filepath.Base(paths[len(paths)-1]))
	archive(d.Server, good)
	flushed := pgtest.Value[string](d.Server, "SELECT pg_current_wal_flush_lsn()::text")
	standby.Await("SELECT pg_last_wal_replay_lsn() >= $1::text::pg_lsn", flushed)
	standby.Exec("SELECT pg_promote()", "INSERT INTO events VALUES (2)")
	archive(standby, good)
	must.Do(t, good.MarkVerified(t.Context(), b.ID))
	live := backup.Lineage{{Timeline: 1}, {Timeline: 2, LSN: 1}}
	whole := good.check(repository.CheckOptions{}).Catalog
	must.Equal(t, "windows, gaps and damage", []int{len(whole.Windows), len(whole.Gaps), len(whole.Damage)}, []int{1, 0, 0})
	segments := good.names("wal/00000002000")
	manifest, part, history, last := "backups/"+string(b.ID), partObject(b.ID, 0), "wal/00000002.history", segments[len(segments)-1]
	empty := func(r *repo, name string) { r.write(name, nil) }

	for _, c := range []struct {
		what, name string
		harm       func(*repo, string)
	}{
		{"empty segment", middle, empty}, {"half a segment", middle, (*repo).halve}, {"no segment", middle, (*repo).remove},
		{"empty last segment", last, empty}, {"no history file", history, (*repo).remove}, {"half a history file", history, (*repo).halve},
		{"no manifest", manifest, (*repo).remove},
		{"half a manifest", manifest, (*repo).halve}, {"half a part", part, (*repo).halve}, {"no part", part, (*repo).remove},
	} {
		t.Run(c.what, func(t *testing.T) {
			sources := []repository.CheckOptions{{Others: []*repository.Archive{d.repo("empty").Archive, good.Archive}}}
			if strings.HasPrefix(c.name, "wal/") {
				sources = append(sources, repository.CheckOptions{WALDir: filepath.Join(standby.DataDir, "pg_wal")})
			}
			for _, source := range sources {
				r := good.copy("bad", d.key)
				c.harm(r, c.name)
				r.lock()
				for _, catalog := range []backup.Catalog{r.catalog(live...), r.check(repository.CheckOptions{Lineage: live}).Catalog} {
					if slices.Equal(catalog.Windows, whole.Windows) || !strings.Contains(fmt.Sprint(catalog.Damage, catalog.Gaps), filepath.Base(c.name)) {
						t.Fatalf("the catalog is %+v", catalog)
					}
				}
				_, err := restoreFrom(t, r.Archive)
				must.Fail(t, err, "")

				checked := r.check(source)
				must.Equal(t, "mended", checked.Mended, []string{c.name})
				checked.WALBytes = whole.WALBytes
				must.Equal(t, "the catalog", checked.Catalog, whole)
				said, err := restoreFrom(t, r.Archive)
				must.Do(t, err)
				must.Equal(t, "what the restore said", said, "")
			}
		})
	}

	t.Run("what a restore met stays known", func(t *testing.T) {
		for _, name := range []string{part, middle} {
			r := good.copy("bad", d.key)
			r.flip(name, -100)
			_, err := restoreFrom(t, r.Archive)
			must.FailAs(t, err, backup.ErrDamaged, name)
			for _, catalog := range []backup.Catalog{r.catalog(), r.check(repository.CheckOptions{}).Catalog, r.catalog()} {
				must.Equal(t, "damage", fmt.Sprint(catalog.Damage), "["+name+": damaged: it fails its checksum]")
				must.Equal(t, "passed", catalog.Backups[0].Verified, name != part)
			}
			r.flip(name, -100)
			must.Equal(t, "the catalog once it is put back by hand", r.check(repository.CheckOptions{}).Catalog, whole)
			must.Equal(t, "notes of damage", strings.Contains(fmt.Sprint(r.names("backups/")), "damaged"), false)
		}
	})
	t.Run("a restore mends from the other repository", func(t *testing.T) {
		r := good.copy("bad", d.key)
		r.flip(part, -100)
		r.remove(middle)
		r.remove(r.names("points/")[0])
		r.lock()
		said, err := restoreFrom(t, r.Archive, good.Archive)
		must.Do(t, err)
		must.Equal(t, "mentions in "+said, strings.Count(said, "taken from repository good, and is now mended"), 2)
		must.Equal(t, "windows", r.catalog().Windows, whole.Windows)
		must.Equal(t, "points", r.names("points/"), good.names("points/"))
		must.Equal(t, "events", count(boot(t, r.mustPlan(backup.Target{})), "events"), 2)
	})
	t.Run("a restore says that it starts from an older backup", func(t *testing.T) {
		r := good.copy("bad", d.key)
		newer := take(t, backup.Database{Node: "db2", Connect: standby.Connect}, r, backup.TakeOptions{})
		archive(standby, r)
		r.halve(partObject(newer.ID, 0))
		said, err := restoreFrom(t, r.Archive)
		must.Do(t, err)
		must.FailAs(t, errors.New(said), nil, fmt.Sprintf("starts from backup %s, as the later %s cannot be used", b.ID, newer.ID))
	})
	t.Run("an object of the first release, which does not give its size", func(t *testing.T) {
		r := good.copy("bad", d.key)
		line, payload, _ := bytes.Cut(r.read(middle), []byte("\n"))
		var h fields
		must.Do(t, json.NewDecoder(bytes.NewReader(line[bytes.IndexByte(line, '{'):])).Decode(&h))
		delete(h, "payload_bytes")
		text, err := json.Marshal(h)
		must.Do(t, err)
		r.write(middle, append(frame(1, text), payload[:len(payload)-1]...))
		r.check(repository.CheckOptions{})
		must.Equal(t, "damage", fmt.Sprint(r.catalog().Damage), "["+middle+": damaged: it fails its checksum]")
	})
	t.Run("what has not changed is not read again", func(t *testing.T) {
		r := good.copy("bad", d.key)
		var reads atomic.Int64
		r.store.Before = func(_ context.Context, call storetest.Call, key string) error {
			if call == storetest.CallGet && (strings.Contains(key, "/data/") || strings.HasSuffix(key, middle)) {
				reads.Add(1)
			}
			return nil
		}
		r.check(repository.CheckOptions{})
		must.Equal(t, "reads", reads.Load(), 0)
	})
}

func TestExpiryRemovesMendedCopiesToo(t *testing.T) {
	s := three(newStory(t))
	good := s.copy("good", s.key)
	s.damage(0).write(walObject(segment(1, 2)), nil)
	must.Equal(t, "mended", len(s.check(repository.CheckOptions{Others: []*repository.Archive{good.Archive}}).Mended), 2)
	_, err := s.expire(1)
	must.Do(t, err)
	must.Equal(t, "left", s.left()+s.describe(s.catalog()), "C 1:5 1:6 | C window 4.5-6")
}
