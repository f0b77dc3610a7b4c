package repository_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestRepositoryOfAnotherKeyIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	history := filepath.Join(t.TempDir(), "00000009.history")
	must.Do(t, os.WriteFile(history, []byte("1\t0/100\tno reason\n"), 0o600))
	for name, prepare := range map[string]func(*repo){
		"as the first release left it": func(*repo) {},
		"with only WAL":                func(r *repo) { r.remove("backups/" + string(format1Backup)) },
		"with its key recorded":        func(r *repo) { must.Do(t, r.Claim(t.Context())) },
		"with that record damaged":     func(r *repo) { must.Do(t, r.store.Put(t.Context(), "orders/key-1", []byte("fail"))) },
	} {
		t.Run(name, func(t *testing.T) {
			old := openFormat1(t)
			prepare(old)
			other := old.copy("old", newKey(t).Public())
			count := func() int {
				objects, err := other.store.List(t.Context(), "")
				must.Do(t, err)
				return len(objects)
			}
			before := count()
			for _, system := range []backup.SystemID{old.system, "1"} {
				archive := repository.Open("old", other.store, other.key).Archive("orders", system)
				_, expireErr := archive.Expire(t.Context(), nil, time.Second, time.Now().AddDate(9, 0, 0))
				_, checkErr := archive.Check(t.Context(), repository.CheckOptions{})
				for _, err := range []error{archive.PushWAL(t.Context(), history), expireErr, checkErr} {
					must.FailAs(t, err, backup.ErrWrongKey, fmt.Sprintf("encrypted for %s, and this node's key is %s", old.key, other.key))
				}
			}
			must.Equal(t, "objects", count(), before)
			must.Do(t, repository.Open("old", other.store, other.key).Archive("billing", "1").PushWAL(t.Context(), history))
			must.Do(t, old.PushWAL(t.Context(), history))
		})
	}
}

// The first release let a second key write into an archive.
func TestWindowCountsNothingUnderAnotherKey(t *testing.T) {
	s := newStory(t).backup().wal(1)
	first := s.key
	s.key = newKey(t)
	s.wal(1).backup().wal(1)
	s.repo = s.copy("main", s.key)
	must.Equal(t, "the second key's catalog", s.describe(s.catalog()), "B window 3.5-5")
	must.Equal(t, "the first key's", s.describe(s.copy("main", first).catalog()), "A window 0.5-2")
	must.Equal(t, "with no key", s.describe(s.copy("main", seal.Key{}).catalog()), "B window 3.5-5")
	must.Do(t, s.Claim(t.Context()))

	own := s.key
	s.key = first
	s.failover(0)
	s.key = own
	catalog := s.wal(1).catalog(s.lineage...)
	must.Equal(t, "with the history file under the other key", s.describe(catalog), "B")
	if damage := fmt.Sprint(catalog.Damage); !strings.Contains(damage, "wal/00000002.history: wrong key") {
		t.Errorf("the damage is %s", damage)
	}
}
