package repository_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestCatalogShowsWhatCanBeRestored(t *testing.T) {
	for name, c := range map[string]struct {
		tell func(*story)
		want string
	}{
		"nothing":           {func(*story) {}, ""},
		"WAL alone":         {func(s *story) { s.wal(3) }, ""},
		"one window":        {func(s *story) { s.wal(2).backup().wal(2).backup().wal(1) }, "A B window 2.5-7"},
		"gap before backup": {func(s *story) { s.wal(3).backup().lose(1, 2) }, "A window 3.5-4"},
		"gap ends a window": {func(s *story) { s.backup().wal(5).lose(1, 4, 5) }, "A window 0.5-3 gap 1:4-1:5 after 3"},
		"backup after a gap": {func(s *story) { s.backup().wal(3).backup().wal(1).lose(1, 3) },
			"A B window 0.5-2 window 4.5-6 gap 1:3-1:3 after 2"},
		"backup without its WAL":  {func(s *story) { s.backup().lose(1, 1) }, "A gap 1:1-1:1 after 0"},
		"backup without a part":   {func(s *story) { s.backup().wal(1).backup().losePart(0) }, "A B window 2.5-3"},
		"unfinished backup":       {func(s *story) { s.begin(1); s.wal(2) }, ""},
		"damaged manifest":        {func(s *story) { s.backup().backup().damage(0) }, "B window 1.5-2"},
		"two failovers":           {func(s *story) { s.backup().wal(2).failover(1).wal(2).failover(0).wal(1) }, "A window 0.5-6"},
		"abandoned backup":        {func(s *story) { s.backup().wal(1).backup().failover(2).wal(3) }, "A window 0.5-6"},
		"gap on abandoned branch": {func(s *story) { s.backup().wal(3).lose(1, 3).failover(3).wal(1) }, "A window 0.5-5"},
		"old timeline cannot fill a gap": {func(s *story) { s.backup().wal(3).failover(2).wal(3).lose(2, 3) },
			"A window 0.5-2 gap 2:3-2:3 after 2"},
		"gap across a fork": {func(s *story) { s.backup().wal(2).failover(0).wal(2).lose(1, 3).lose(2, 4) },
			"A window 0.5-2 gap 1:3-2:4 after 2"},
		"timeline with no segment yet": {func(s *story) { s.backup().wal(2).failover(1) }, "A window 0.5-2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			c.tell(s)
			catalog := s.catalog()
			must.Equal(t, "the catalog", s.describe(catalog), c.want)
			must.Equal(t, "the catalog of the given lineage", s.catalog(s.lineage...), catalog)
			for _, w := range catalog.Windows {
				s.mustPlan(backup.Target{Time: w.From})
				s.mustPlan(backup.Target{Time: w.To})
				for _, outside := range []time.Time{w.From.Add(-time.Microsecond), w.To.Add(time.Microsecond)} {
					_, err := s.plan(backup.Target{Time: outside})
					must.FailAs(t, err, backup.ErrUnreachable, "what can be restored is from")
				}
			}
		})
	}
}

func TestCatalogFollowsTheGivenLineage(t *testing.T) {
	s := newStory(t).backup().wal(1).backup().failover(2).wal(3)
	must.Equal(t, "the old timeline", s.describe(s.catalog(s.lineage[0])), "A B window 0.5-3")
	unreported := []backup.Position{{Timeline: 1}, {Timeline: 2}, {Timeline: 5}}
	must.Equal(t, "a lineage with no offsets", s.describe(s.catalog(unreported...)), "A window 0.5-6")

	s.remove("wal/00000002.history")
	guided := s.catalog(s.lineage...)
	must.Equal(t, "what needs the lineage is no window", fmt.Sprint(s.describe(guided), guided.Damage), "A[wal/00000002.history: missing]")
	guided.Windows = guided.GuidedWindows
	must.Equal(t, "a lineage with offsets", s.describe(guided), "A window 0.5-6")
	var history strings.Builder
	must.Do(t, s.mustPlan(backup.Target{Lineage: s.lineage}).FetchWAL(t.Context(), "00000002.history", &history))
	if !strings.Contains(history.String(), "\n1\t0/200010\t") {
		t.Errorf("the history written from the lineage is %q", &history)
	}
	_, err := s.Catalog(t.Context(), nil)
	must.FailAs(t, err, backup.ErrUnreachable, "00000002.history is missing")
}

func TestWorstReplayRunsToTheEndOfTheNextBackup(t *testing.T) {
	s := newStory(t).backup().wal(4).backup().wal(1)
	must.Equal(t, "bytes", s.catalog().WorstReplayBytes, 6*segmentBytes-0x28)
}

func TestPlanTakesTheNewestBackupThatReachesTheTarget(t *testing.T) {
	for name, c := range map[string]struct {
		target backup.Target
		harm   func(*story)
		// want is the backup and the WAL, or refusal part of the error.
		want, refusal string
	}{
		"latest":               {want: "B 00000002.history 1:4 2:5 2:6"},
		"time":                 {target: backup.Target{Time: hour(1.5)}, want: "A 00000002.history 1:1 1:2"},
		"time of a commit":     {target: backup.Target{Time: hour(2)}, want: "A 00000002.history 1:1 1:2 1:3"},
		"time inside a backup": {target: backup.Target{Time: hour(3.2)}, want: "A 00000002.history 1:1 1:2 1:3 1:4"},
		"LSN":                  {target: backup.Target{LSN: offset(2, 0x9000)}, want: "A 00000002.history 1:1 1:2"},
		"LSN after a record":   {target: backup.Target{LSN: offset(4, 0x9008)}, want: "B 00000002.history 1:4 2:5"},
		"abandoned branch":     {target: backup.Target{Lineage: backup.Lineage{{Timeline: 1}}}, want: "B 1:4 1:5"},
		"gap not in the way":   {harm: func(s *story) { s.lose(1, 2) }, want: "B 00000002.history 1:4 2:5 2:6"},
		"part missing":         {harm: func(s *story) { s.losePart(1) }, want: "A 00000002.history 1:1 1:2 1:3 1:4 2:5 2:6"},
		"no backup whole":      {harm: func(s *story) { s.losePart(0).losePart(1) }, refusal: "part of backup 20200101-030000-aaaaab is missing"},
		"gap before latest":    {harm: func(s *story) { s.lose(2, 5) }, refusal: "WAL segment 000000020000000000000005 is missing"},
		"too early":            {target: backup.Target{Time: hour(0.2)}, refusal: "before the end of the oldest backup"},
		"too late":             {target: backup.Target{Time: hour(9)}, refusal: "archiving has stopped"},
		"LSN too late":         {target: backup.Target{LSN: offset(9, 0)}, refusal: "the archive ends at 0/700000"},
		"unknown point":        {target: backup.Target{Name: "never"}, refusal: `no restore point named "never"`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t).backup().wal(2).backup().wal(1).failover(1).wal(2)
			if c.harm != nil {
				c.harm(s)
			}
			if c.refusal != "" {
				_, err := s.plan(c.target)
				must.FailAs(t, err, backup.ErrUnreachable, c.refusal)
				return
			}
			summary := s.mustPlan(c.target).Summary()
			must.Equal(t, "the plan", fmt.Sprintf("%c %s", 'A'+s.index(summary.Backup.ID), shortAll(summary.WAL)), c.want)
		})
	}
}

func TestPlanDrawsOnEveryRepository(t *testing.T) { synctest.Test(t, planDrawsOnEveryRepository) }

func planDrawsOnEveryRepository(t *testing.T) {
	s := newStory(t).backup().wal(3)
	other, down, hung := s.copy("other", s.key), s.copy("down", s.key), s.copy("hung", s.key)
	s.lose(1, 2).losePart(0)
	other.remove(walObject(segment(1, 3)))
	other.remove(partObject(s.backups[0].ID, 0))
	down.down()
	hung.hang(func(string) bool { return true })

	plan, err := repository.NewSource(down.Archive, hung.Archive, s.Archive, other.Archive).Plan(t.Context(), backup.Target{})
	must.Do(t, err)
	must.Equal(t, "the WAL", shortAll(plan.Summary().WAL), "1:1 1:2 1:3 1:4")
	_, err = repository.NewSource(down.Archive, s.Archive).Plan(t.Context(), backup.Target{})
	must.FailAs(t, err, backup.ErrUnreachable, "repository down: orders/1/backups/: the store is down")
}

func TestSystemWithTheNewestBackupComesFirst(t *testing.T) {
	s := newStory(t)
	for _, s.system = range []backup.SystemID{"2", "3", "1"} {
		s.backup()
	}
	s.system = "4"
	s.wal(1)
	systems, err := repository.Open("main", s.store, s.key).Systems(t.Context(), "orders")
	must.Do(t, err)
	must.Equal(t, "systems", systems, []backup.SystemID{"1", "3", "2", "4"})
}
