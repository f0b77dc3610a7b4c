package restore

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestRestoreFollowsAPromotion(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.StartSmall(t))
	s.backUp(backup.TakeOptions{})
	standby := s.server.Standby()
	before := s.order()
	s.order()
	standby.Await("select count(*) = 2 from orders")
	standby.Exec("select pg_promote()")
	// The deposed primary goes on, and archives what it wrote.
	s.server.Exec("insert into orders values (-1)")
	s.flush()
	s.server = standby
	after, lsn := s.order(), s.lsn()
	s.server.Exec("select pg_create_restore_point('promoted')")
	s.order()
	s.flush()

	arrives := func(target backup.Target, orders string, timeline backup.Timeline) func(*testing.T) {
		return func(t *testing.T) {
			clone := restoreAndStart(t, s.source(), newDir(t), options(target))
			clone.require(listOrders, orders)
			clone.require("select timeline_id from pg_control_checkpoint()", fmt.Sprint(clone.Timeline))
			if clone.End.Timeline != timeline || clone.Timeline <= timelineLead {
				t.Errorf("ended at %s and took timeline %d", clone.End, clone.Timeline)
			}
		}
	}
	parallel(t, "to", map[string]func(*testing.T){
		"the latest moment":            arrives(backup.Target{}, "{1,2,3,4}", 2),
		"a time before it":             arrives(backup.Target{Time: before}, "{1}", 1),
		"a time after it":              arrives(backup.Target{Time: after}, "{1,2,3}", 2),
		"an LSN after it":              arrives(backup.Target{LSN: lsn}, "{1,2,3}", 2),
		"a restore point after it":     arrives(backup.Target{Name: "promoted"}, "{1,2,3}", 2),
		"the deposed primary's end":    arrives(backup.Target{Lineage: backup.Lineage{{Timeline: 1}}}, "{-1,1,2}", 1),
		"a new primary from before it": func(t *testing.T) { s.twin(t).replacePrimary(backup.Target{Time: before}, "{1,9}") },
		"a new primary from after it":  func(t *testing.T) { s.twin(t).replacePrimary(backup.Target{Time: after}, "{1,2,3,9}") },
		"no timeline that is taken": func(t *testing.T) {
			o := options(backup.Target{})
			o.Timeline = 2
			_, err := Into(t.Context(), s.source(), newDir(t), o)
			must.Fail(t, err, "cannot take timeline 2")
		},
	})
}

func TestNewPrimaryKeepsTheSegmentOfItsFork(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.StartSmall(t))
	s.backUp(backup.TakeOptions{})
	s.order()
	// The copy's first checkpoint runs over into the next segment.
	s.fillSegment(100)
	fork := s.lsn()
	s.order()
	s.flush()
	s.replacePrimary(backup.Target{LSN: fork}, "{1,9}")
}

const listOrders = "select array_agg(id order by id) from orders"

// replacePrimary makes a copy the site's primary and adds order 9. A standby and a
// later restore must then have the wanted orders.
func (s *site) replacePrimary(target backup.Target, want string) {
	const timeline = 7
	t, dir, o := s.t, newDir(s.t), options(target)
	o.Timeline = timeline
	result, err := Into(t.Context(), s.source(), dir, o)
	must.Do(t, err)
	lineage, err := postgres.Instance{DataDir: dir}.Lineage(timeline)
	must.Do(t, err)
	if n := len(lineage); lineage[n-1].LSN != result.End.LSN || lineage[n-2].Timeline != result.End.Timeline || result.Timeline != timeline {
		t.Errorf("it ended at %s on timeline %d, but its lineage is %v", result.End, result.Timeline, lineage)
	}
	must.Do(t, errors.Join(Release(dir), Release(dir)))
	requireAbsent(t, filepath.Join(dir, MarkerFile))

	s.server = pgtest.At(t, dir)
	s.server.Start()
	s.server.Await("select current_setting('wal_keep_size') = '1GB'")
	must.Fail(t, Release(dir), "stop it first")
	follower := s.server.Standby()
	s.server.Exec("insert into orders values (9)")
	follower.Await("select ("+listOrders+")::text = $1", want)

	s.flush()
	again := restoreAndStart(t, s.source(), newDir(t), options(backup.Target{}))
	if again.require(listOrders, want); again.End.Timeline != timeline {
		t.Errorf("a later restore ended at %s", again.End)
	}
}
