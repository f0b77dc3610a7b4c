package repository_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/storetest"
)

var errDown = errors.New("the store is down")

// wantError checks an error's kind, unless that is nil, and part of its text.
func newKey(t *testing.T) seal.Key {
	key, err := seal.GenerateKey()
	must.Do(t, err)
	return key
}

// repo is an archive in memory, with a way to reach behind it.
type repo struct {
	*repository.Archive
	t      *testing.T
	store  *storetest.Memory
	key    seal.Key
	system backup.SystemID
}

func newRepo(t *testing.T, name string, key seal.Key, system backup.SystemID) *repo {
	return (&repo{t: t, store: new(storetest.Memory), system: system}).copy(name, key)
}

// copy returns another repository with the same objects, opened with key.
func (r *repo) copy(name string, key seal.Key) *repo {
	store := r.store.Clone()
	return &repo{repository.Open(name, store, key).Archive("orders", r.system), r.t, store, key, r.system}
}

// hang makes every call for which from is true wait until it is given up.
func (r *repo) hang(from func(key string) bool) {
	r.Archive = repository.Open(r.Repository(), r.store, r.key).WithPatience(200*time.Millisecond).Archive("orders", r.system)
	r.store.Before = func(ctx context.Context, _ storetest.Call, key string) error {
		if from(key) {
			<-ctx.Done()
		}
		return ctx.Err()
	}
}

func (r *repo) down() {
	r.store.Before = func(context.Context, storetest.Call, string) error { return errDown }
}

func (r *repo) prefix() string { return "orders/" + string(r.system) + "/" }

// names lists a folder of the archive, in order.
func (r *repo) names(folder string) (names []string) {
	objects, err := r.store.Clone().List(r.t.Context(), r.prefix()+folder)
	must.Do(r.t, err)
	for _, o := range objects {
		names = append(names, strings.TrimPrefix(o.Key, r.prefix()))
	}
	slices.Sort(names)
	return names
}

func (r *repo) read(name string) []byte {
	r.t.Helper()
	data, err := r.store.Get(r.t.Context(), r.prefix()+name, 1<<30)
	must.Do(r.t, err)
	return data
}

func (r *repo) remove(name string) { must.Do(r.t, r.store.Delete(r.t.Context(), r.prefix()+name)) }

func (r *repo) write(name string, data []byte) {
	r.remove(name)
	must.Do(r.t, r.store.Put(r.t.Context(), r.prefix()+name, data))
}

// flip changes one byte of an object. A negative offset counts from its end.
func (r *repo) flip(name string, offset int) {
	data := r.read(name)
	data[(offset+len(data))%len(data)] ^= 1
	r.write(name, data)
}

func (r *repo) catalog(lineage ...backup.Position) backup.Catalog {
	r.t.Helper()
	catalog, err := r.Catalog(r.t.Context(), lineage)
	must.Do(r.t, err)
	return catalog
}

func (r *repo) plan(target backup.Target) (backup.Plan, error) {
	return repository.NewSource(r.Archive).Plan(r.t.Context(), target)
}

func (r *repo) mustPlan(target backup.Target) backup.Plan {
	r.t.Helper()
	plan, err := r.plan(target)
	must.Do(r.t, err)
	return plan
}

func walObject(file string) string {
	if strings.HasSuffix(file, ".history") {
		return "wal/" + file
	}
	return "wal/" + file[:16] + "/" + file
}

func partObject(id backup.ID, n int) string { return fmt.Sprintf("data/%s/%08d", id, n) }
