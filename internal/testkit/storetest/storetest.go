// Package storetest checks that a [backup.Store] keeps its contract, and has one in
// memory for other tests.
package storetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
)

// Run checks stores made by open, each of which must be empty.
func Run(t *testing.T, open func(*testing.T) backup.Store) {
	for name, check := range map[string]func(*testing.T, backup.Store){
		"ReadsBackUpToTheLimit":       readsBack,
		"NeverOverwrites":             neverOverwrites,
		"RacingWritersHaveOneWinner":  racingWriters,
		"ListsWholeFolders":           lists,
		"DeletesOnlyTheKey":           deletes,
		"WritesBesideDeletions":       writesBesideDeletions,
		"KeepsUnusualKeys":            unusualKeys,
		"FailsOnceTheContextHasEnded": endedContext,
	} {
		t.Run(name, func(t *testing.T) { check(t, open(t)) })
	}
}

// Put stores each key with itself as the content.
func Put(t *testing.T, s backup.Store, keys ...string) {
	t.Helper()
	for _, key := range keys {
		WantError(t, s.Put(t.Context(), key, []byte(key)), nil)
	}
}

// WantError ends the test unless err is want, which may be nil.
func WantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

// WantContent ends the test unless a small object has the content.
func WantContent(t *testing.T, s backup.Store, key, want string) {
	t.Helper()
	if got, err := s.Get(t.Context(), key, 1<<10); err != nil || string(got) != want {
		t.Fatalf("%s holds %q (%v), want %q", key, got, err, want)
	}
}

// WantKeys ends the test unless a folder lists just these keys, given in order.
func WantKeys(t *testing.T, s backup.Store, folder string, want ...string) {
	t.Helper()
	objects, err := s.List(t.Context(), folder)
	var got []string
	for _, o := range objects {
		got = append(got, o.Key)
	}
	if slices.Sort(got); err != nil || !slices.Equal(got, want) {
		t.Fatalf("%s lists %q (%v), want %q", folder, got, err, want)
	}
}

func wantFolders(t *testing.T, s backup.Store, folder string, want ...string) {
	t.Helper()
	got, err := s.Folders(t.Context(), folder)
	if slices.Sort(got); err != nil || !slices.Equal(got, want) {
		t.Fatalf("%s has the folders %q (%v), want %q", folder, got, err, want)
	}
}

func readsBack(t *testing.T, s backup.Store) {
	_, err := s.Get(t.Context(), "a/large", 1)
	WantError(t, err, backup.ErrNotFound)
	data := make([]byte, 5<<20)
	rand.Read(data)
	WantError(t, s.Put(t.Context(), "a/large", data), nil)
	for _, limit := range []int{1, 4096, len(data), len(data) + 1} {
		if got, err := s.Get(t.Context(), "a/large", limit); err != nil || !bytes.Equal(got, data[:min(limit, len(data))]) {
			t.Errorf("a limit of %d gave %d bytes (%v)", limit, len(got), err)
		}
	}
	WantError(t, s.Put(t.Context(), "a/empty", nil), nil)
	WantContent(t, s, "a/empty", "")
}

func neverOverwrites(t *testing.T, s backup.Store) {
	Put(t, s, "a/b")
	WantError(t, s.Put(t.Context(), "a/b", []byte("other")), backup.ErrExists)
	WantContent(t, s, "a/b", "a/b")
	WantKeys(t, s, "a/", "a/b")
}

func racingWriters(t *testing.T, s backup.Store) {
	results := make([]error, 8)
	var writers sync.WaitGroup
	for i := range results {
		writers.Go(func() { results[i] = s.Put(t.Context(), "a/b/c", []byte(strconv.Itoa(i))) })
	}
	writers.Wait()
	winner := slices.Index(results, nil)
	WantContent(t, s, "a/b/c", strconv.Itoa(winner))
	for _, err := range slices.Delete(results, winner, winner+1) {
		WantError(t, err, backup.ErrExists)
	}
}

func lists(t *testing.T, s backup.Store) {
	WantKeys(t, s, "a/")
	wantFolders(t, s, "a/")
	Put(t, s, "a/1", "a/1.more", "a/b/2", "a/b/c/3", "a/d/4", "ab/5")
	WantKeys(t, s, "a/", "a/1", "a/1.more", "a/b/2", "a/b/c/3", "a/d/4")
	wantFolders(t, s, "a/", "b", "d")
	objects, err := s.List(t.Context(), "ab/")
	if err != nil || len(objects) != 1 || objects[0].Size != 4 || time.Since(objects[0].Modified).Abs() > time.Hour {
		t.Errorf("got %+v (%v), want one object of 4 bytes, written just now", objects, err)
	}
}

func deletes(t *testing.T, s backup.Store) {
	Put(t, s, "a/b/1", "a/b/1.more", "a/c/2")
	for _, key := range []string{"a/b/1", "a/b/1", "a/c/2", "never/there"} {
		WantError(t, s.Delete(t.Context(), key), nil)
		_, err := s.Get(t.Context(), key, 1)
		WantError(t, err, backup.ErrNotFound)
	}
	WantKeys(t, s, "a/", "a/b/1.more")
	wantFolders(t, s, "a/", "b")
	WantError(t, s.Put(t.Context(), "a/b/1", []byte("again")), nil)
	WantContent(t, s, "a/b/1", "again")
}

// A folder that empties and fills again must not trip a writer or a listing.
func writesBesideDeletions(t *testing.T, s backup.Store) {
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			key := fmt.Sprintf("a/b/c/%d", i)
			for range 10 {
				putErr := s.Put(t.Context(), key, []byte(key))
				objects, listErr := s.List(t.Context(), "a/")
				listed := slices.ContainsFunc(objects, func(o backup.Object) bool { return o.Key == key })
				if err := errors.Join(putErr, listErr, s.Delete(t.Context(), key)); err != nil || !listed {
					t.Errorf("%s: listed is %t, and the error is %v", key, listed, err)
				}
			}
		})
	}
	writers.Wait()
	WantKeys(t, s, "a/")
}

func unusualKeys(t *testing.T, s backup.Store) {
	const key = "a%2Fb/pão + café/1"
	Put(t, s, key)
	WantContent(t, s, key, key)
	WantKeys(t, s, "a%2Fb/", key)
	wantFolders(t, s, "a%2Fb/", "pão + café")
}

func endedContext(t *testing.T, s backup.Store) {
	Put(t, s, "a/1")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, getErr := s.Get(ctx, "a/1", 1)
	_, listErr := s.List(ctx, "a/")
	_, foldersErr := s.Folders(ctx, "a/")
	for _, err := range []error{getErr, listErr, foldersErr, s.Put(ctx, "a/2", nil), s.Delete(ctx, "a/1")} {
		WantError(t, err, context.Canceled)
	}
	WantKeys(t, s, "a/", "a/1")
}
