package repository_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/storetest"
)

func TestLostManifestIsDamageUntilItExpires(t *testing.T) {
	s := three(newStory(t))
	s.remove(s.manifest(1))
	want := "[" + s.manifest(1) + ": missing]"
	must.Equal(t, "damage", fmt.Sprint(s.check(repository.CheckOptions{}).Damage), want)
	_, err := s.wal(9).expire(12)
	must.Do(t, err)
	must.Equal(t, "damage inside the window", fmt.Sprint(s.catalog().Damage), want)
	must.Equal(t, "its parts, which another repository's manifest would make whole", s.left()[:3], "ABC")
	_, err = s.expire(1)
	must.Do(t, err)
	must.Equal(t, "after its time", fmt.Sprint(s.left()[:2], s.catalog().Damage), "C []")
}

func TestLosingTheLastTestedBackupCallsForAnotherTest(t *testing.T) {
	s := three(newStory(t))
	must.Equal(t, "untested at first", s.check(repository.CheckOptions{}).Untested, true)
	s.verify(0).verify(1)
	must.Equal(t, "untested once two have passed", s.check(repository.CheckOptions{}).Untested, false)
	s.remove(s.manifest(1))
	must.Equal(t, "untested with the later one lost", s.check(repository.CheckOptions{}).Untested, true)
	s.verify(2)
	must.Equal(t, "untested once a third has passed", s.check(repository.CheckOptions{}).Untested, false)
}

func TestUnreadableReceiptHidesNoOtherBackupAndCondemnsNone(t *testing.T) {
	s := three(newStory(t))
	s.remove(s.manifest(1))
	s.fail(storetest.CallGet, string(s.backups[1].ID)+"/complete", errDown)
	must.Equal(t, "the backups that are listed", len(s.catalog().Backups), 2)
	systems, err := repository.Open("main", s.store, s.key).Systems(t.Context(), "orders")
	must.Do(t, err)
	must.Equal(t, "the databases", len(systems), 1)
	_, err = s.wal(9).expire(12)
	must.Fail(t, err, "nothing was removed")
	must.Equal(t, "the parts", s.left()[:3], "ABC")
}

func TestRepositoryWithNoManifestLeftStillKnowsItsDatabase(t *testing.T) {
	s := newStory(t).backup()
	s.remove(s.manifest(0))
	earlier := &story{repo: &repo{s.Archive, t, s.store, s.key, "2"}, lineage: s.lineage, next: 1, hours: -5}
	earlier.backup()
	holding, err := repository.Open("main", s.store, s.key).Holding(t.Context(), "orders")
	must.Do(t, err)
	must.Equal(t, "the database", holding.SystemID, s.system)
}

func TestInterruptedExpiryIsNoDamage(t *testing.T) {
	for deletions := int64(0); ; deletions++ {
		s := three(newStory(t))
		var done atomic.Int64
		s.store.Before = func(_ context.Context, call storetest.Call, _ string) error {
			if call == storetest.CallDelete && done.Add(1) > deletions {
				return errDown
			}
			return nil
		}
		_, err := s.expire(1)
		must.Equal(t, fmt.Sprint("damage after ", deletions, " deletions"), len(s.catalog().Damage), 0)
		if err == nil {
			return
		}
		must.FailAs(t, err, errDown, "")
	}
}

func TestBackupThatEndsOrExpiresDuringAListingIsNoDamage(t *testing.T) {
	s := three(newStory(t))
	b := s.begin(s.next)
	s.during("data/", func() { s.finish(b, s.next) })
	must.Equal(t, "damage as one ends", len(s.catalog().Damage), 0)

	// The listing lacks the manifest, and the receipt goes just after it is first seen.
	s.remove(s.manifest(0))
	s.store.Before = func(_ context.Context, call storetest.Call, key string) error {
		if call == storetest.CallGet && key == s.prefix()+s.manifest(0) {
			s.remove("data/" + string(s.backups[0].ID) + "/complete")
		}
		return nil
	}
	must.Equal(t, "damage as one expires", len(s.catalog().Damage), 0)
}
