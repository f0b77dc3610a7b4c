package repository_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/storetest"
)

func (s *story) expire(hours int) (repository.Expired, error) {
	return s.Expire(s.t.Context(), s.lineage, time.Duration(hours)*time.Hour, s.now())
}

// left gives a letter for each backup with any data, then the WAL.
func (s *story) left() string {
	var letters []rune
	for i, b := range s.backups {
		if len(s.names("data/"+string(b.ID)+"/")) > 0 {
			letters = append(letters, rune('A'+i))
		}
	}
	return string(letters) + " " + shortAll(s.names("wal/00000001000")) + " | " + shortAll(s.names("wal/00000002000"))
}

// fail makes the calls of one kind on keys that contain part return err.
func (s *story) fail(kind storetest.Call, part string, err error) {
	s.store.Before = func(_ context.Context, call storetest.Call, key string) error {
		if call == kind && strings.Contains(key, part) {
			return err
		}
		return nil
	}
}

// three has backups in segments 1, 3 and 5, and ends at hour 6.
func three(s *story) *story { return s.backup().wal(1).backup().wal(1).backup().wal(1) }

func TestExpireKeepsWhatTheWindowNeeds(t *testing.T) {
	const everything = "ABC 1:1 1:2 1:3 1:4 1:5 1:6 | "
	for name, c := range map[string]struct {
		tell   func(*story)
		retain int
		want   string
	}{
		"window longer than the archive": {func(s *story) { three(s) }, 9, everything},
		"window begins inside a backup":  {func(s *story) { three(s) }, 4, everything},
		"window begins after a backup":   {func(s *story) { three(s) }, 3, "BC 1:3 1:4 1:5 1:6 | "},
		"every backup is old":            {func(s *story) { three(s) }, 1, "C 1:5 1:6 | "},
		"no backup":                      {func(s *story) { s.wal(3) }, 1, " 1:1 1:2 1:3 | "},
		"last verified":                  {func(s *story) { three(s).verify(0) }, 1, "AC 1:1 1:5 1:6 | "},
		"only the last verified":         {func(s *story) { three(s).verify(0).verify(1) }, 1, "BC 1:3 1:5 1:6 | "},
		"last verified is damaged":       {func(s *story) { three(s).verify(1).damage(1) }, 1, "BC 1:1 1:2 1:3 1:4 1:5 1:6 | "},
		"anchor lacks WAL":               {func(s *story) { three(s).lose(1, 3) }, 3, "AC 1:1 1:2 1:4 1:5 1:6 | "},
		"anchor lacks a part":            {func(s *story) { three(s).losePart(1) }, 3, "AC 1:1 1:2 1:3 1:4 1:5 1:6 | "},
		"anchor is damaged":              {func(s *story) { three(s).damage(1) }, 3, everything},
		"old backup is damaged":          {func(s *story) { three(s).damage(0) }, 3, "BC 1:3 1:4 1:5 1:6 | "},
		"newer backup is abandoned":      {func(s *story) { three(s).failover(3).wal(2) }, 1, "B 1:3 1:4 1:5 1:6 | 2:4 2:5"},
		"verified backup is abandoned": {func(s *story) { three(s).verify(0).verify(2).failover(3).wal(2).backup().wal(1) },
			1, "ACD 1:1 1:5 1:6 | 2:5 2:6 2:7"},
		"standby lagged behind a gap": {func(s *story) { s.wal(2).backup().finish(s.begin(1), 1).wal(2).lose(1, 2) }, 1, "A 1:3 1:4 1:5 | "},
		"backup in progress":          {func(s *story) { three(s).begin(2) }, 1, "CD 1:2 1:3 1:4 1:5 1:6 | "},
		"backup given up":             {func(s *story) { s.begin(1); three(s) }, 1, "D 1:5 1:6 | "},
		"locked backup": {func(s *story) { three(s).fail(storetest.CallDelete, s.manifest(1), backup.ErrLocked) },
			1, "BC 1:3 1:4 1:5 1:6 | "},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			c.tell(s)
			for range 2 {
				_, err := s.expire(c.retain)
				must.Do(t, err)
				must.Equal(t, "left", s.left(), c.want)
			}
		})
	}
}

func TestExpiredWALIsNoGap(t *testing.T) {
	s := three(newStory(t)).verify(0)
	expired, err := s.expire(1)
	must.Do(t, err)
	must.Equal(t, "expired", expired, repository.Expired{Backups: []backup.ID{s.backups[1].ID}, Segments: 3})
	must.Equal(t, "the catalog", s.describe(s.catalog()), "A C window 0.5-1 window 4.5-6")
	_, err = s.plan(backup.Target{Time: hour(3)})
	must.FailAs(t, err, backup.ErrUnreachable, "has expired")

	_, err = s.backup().wal(1).verify(3).expire(1)
	must.Do(t, err)
	must.Equal(t, "backups/", s.names("backups/"), []string{s.manifest(3), s.manifest(3) + ".verified", "backups/expired-0000000000700028"})
}

func TestLockedObjectsGoLater(t *testing.T) {
	s := three(newStory(t))
	s.fail(storetest.CallDelete, "/wal/", backup.ErrLocked)
	expired, err := s.expire(1)
	must.Do(t, err)
	must.Equal(t, "locked", expired.Locked, 4)
	s.store.Before = nil
	expired, err = s.expire(1)
	must.Do(t, err)
	must.Equal(t, "expired", expired, repository.Expired{Segments: 4})
}

func TestExpireRemovesNothingInDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		harm func(*story)
		want string
	}{
		"backups not listed": {func(s *story) { s.fail(storetest.CallList, "/backups/", errDown) }, "is down"},
		"WAL not listed":     {func(s *story) { s.fail(storetest.CallList, "/wal/", errDown) }, "is down"},
		"points not listed":  {func(s *story) { s.fail(storetest.CallList, "/points/", errDown) }, "is down"},
		"anchor not listed":  {func(s *story) { s.fail(storetest.CallList, string(s.backups[2].ID), errDown) }, "is down"},
		"due not listed":     {func(s *story) { s.fail(storetest.CallList, string(s.backups[1].ID), errDown) }, "is down"},
		"manifest not read":  {func(s *story) { s.fail(storetest.CallGet, s.manifest(1), errDown) }, "is down"},
		"newer format":       {func(s *story) { s.write(s.manifest(1), frame(2, []byte("{}"))) }, "it has format 2"},
		"stale lineage": {func(s *story) { s.failover(5).wal(1).lineage = s.lineage[:1] },
			"has timeline 2 and the database is known to be on 1"},
		"manifest left out of the listing": {func(s *story) {
			s.wal(9).Archive = repository.Open("main", forgetful{s.store, s.manifest(2)}, s.key).Archive("orders", s.system)
		}, "it exists but was not listed"},
	} {
		t.Run(name, func(t *testing.T) {
			s := three(newStory(t))
			c.harm(s)
			before := s.names("")
			_, err := s.expire(1)
			must.FailAs(t, err, nil, c.want)
			must.Equal(t, "objects", s.names(""), before)
		})
	}
	_, err := three(newStory(t)).expire(0)
	must.Fail(t, err, "must be positive")
}

// forgetful leaves one object out of its listings.
type forgetful struct {
	backup.Store
	name string
}

func (f forgetful) List(ctx context.Context, folder string) ([]backup.Object, error) {
	objects, err := f.Store.List(ctx, folder)
	return slices.DeleteFunc(objects, func(o backup.Object) bool { return strings.HasSuffix(o.Key, f.name) }), err
}

// during runs work in the middle of Expire, just before it lists a folder.
func (s *story) during(folder string, work func()) {
	var done atomic.Bool
	s.store.Before = func(_ context.Context, call storetest.Call, key string) error {
		if call == storetest.CallList && key == s.prefix()+folder && !done.Swap(true) {
			work()
		}
		return nil
	}
}

func TestWhatHappensDuringExpireIsKept(t *testing.T) {
	for _, folder := range []string{"data/", "backups/", "wal/", "points/"} {
		s := three(newStory(t))
		b := s.begin(2)
		s.during(folder, func() { s.finish(b, 6).verify(0) })
		_, err := s.expire(1)
		must.Do(t, err)
		if left := s.left(); !strings.HasPrefix(left, "ACD 1:1 1:2 1:3 1:4 1:5 1:6") {
			t.Errorf("with a backup and a test ending before %s is listed, what is left is %s", folder, left)
		}
	}
}

// restorable reports whether there is a plan for a target, and fails the test if
// that needs an object that is not among names.
func (s *story) restorable(planner func(backup.Target) (backup.Plan, error), target backup.Target, names []string) bool {
	plan, err := planner(target)
	if errors.Is(err, backup.ErrUnreachable) {
		return false
	}
	must.Do(s.t, err)
	id := plan.Summary().Backup.ID
	needed := []string{partObject(id, 0), partObject(id, 1)}
	for _, file := range plan.Summary().WAL {
		needed = append(needed, walObject(file))
	}
	for _, name := range needed {
		if !slices.Contains(names, name) {
			s.t.Fatalf("the plan for %+v needs %s, which is gone", target, name)
		}
	}
	return true
}

// promised lists the moments since an hour that can be restored, and the objects of
// the last verified backup.
func (s *story) promised(since int, verified backup.Backup) (kept []string) {
	names, planner := s.names(""), s.Planner(s.t.Context(), s.lineage)
	for at := float64(since); at < float64(s.hours); at += 0.5 {
		if s.restorable(planner, backup.Target{Time: hour(at)}, names) {
			kept = append(kept, fmt.Sprint("hour ", at))
		}
	}
	if s.restorable(planner, backup.Target{}, names) {
		kept = append(kept, "latest")
	}
	own := walObject(segment(verified.Stop.Timeline, int(verified.Stop.LSN/segmentBytes)))
	return append(kept, slices.DeleteFunc(names, func(name string) bool {
		return verified.ID == "" || name != own && !strings.Contains(name, string(verified.ID))
	})...)
}

func TestExpireKeepsItsPromiseWhateverHappens(t *testing.T) {
	removed := 0
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { removed += tellAtRandom(newStory(t), rand.New(rand.NewPCG(seed, 0))) })
	}
	if removed == 0 {
		t.Error("no backup ever expired")
	}
}

// FuzzExpiry goes on from those seeds.
func FuzzExpiry(f *testing.F) {
	f.Fuzz(func(t *testing.T, seed uint64) { tellAtRandom(newStory(t), rand.New(rand.NewPCG(seed, 0))) })
}

// tellAtRandom returns how many backups expired.
func tellAtRandom(s *story, random *rand.Rand) (removed int) {
	var verified backup.Backup
	s.wal(5)
	for range 50 {
		switch event := random.IntN(16); {
		case event < 3:
			s.wal(1 + random.IntN(3))
		case event < 6:
			s.backup()
		case event < 8:
			lagging := max(s.next-random.IntN(5), 1)
			s.finish(s.begin(lagging), lagging).wal(1)
		case event == 8:
			s.begin(s.next)
		case event == 9:
			sinceFork := s.next - 1 - int(s.lineage[len(s.lineage)-1].LSN/segmentBytes)
			s.failover(min(random.IntN(4), sinceFork)).wal(2)
		case event == 10:
			n := s.next - 1 - random.IntN(3)
			s.lose(s.timelineOf(n), n)
		case event == 11 && len(s.backups) > 0:
			s.losePart(random.IntN(len(s.backups)))
		case event == 12 && len(s.catalog(s.lineage...).Backups) > 0:
			backups := s.catalog(s.lineage...).Backups
			b := backups[random.IntN(len(backups))]
			if s.verify(s.index(b.ID)); b.Finished.After(verified.Finished) {
				verified = b
			}
		default:
			removed += s.expireBadly(random, verified)
		}
	}
	return removed
}

// expireBadly runs Expire on a store that has locks and may fail midway.
func (s *story) expireBadly(random *rand.Rand, verified backup.Backup) int {
	retain, locks := 1+random.IntN(8), random.Uint32()
	var calls atomic.Int64
	calls.Store(random.Int64N(100))
	before := s.promised(s.hours-retain, verified)
	s.store.Before = func(_ context.Context, call storetest.Call, key string) error {
		if calls.Add(-1) < 0 {
			return errDown
		} else if call == storetest.CallDelete && (crc32.ChecksumIEEE([]byte(key))^locks)%8 == 0 {
			return backup.ErrLocked
		}
		return nil
	}
	expired, err := s.expire(retain)
	if !errors.Is(err, errDown) {
		must.Do(s.t, err)
	}
	s.store.Before = nil
	must.Equal(s.t, fmt.Sprintf("what is promised for %d hours at hour %d", retain, s.hours), s.promised(s.hours-retain, verified), before)
	return len(expired.Backups)
}
