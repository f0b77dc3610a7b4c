package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/agent/archiver"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	catalogTimeout = 5 * time.Minute
	// maxFlushes is how often a test has the primary archive its newest WAL before it makes do.
	maxFlushes = 3
)

// skipError ends a test that could not start, which says nothing of the backups.
type skipError struct{ error }

// catalogAlone is what somebody who has only the repository would see.
func catalogAlone(ctx context.Context, source backup.Source) (backup.Catalog, error) {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	return source.Catalog(ctx, nil)
}

// currentCatalog has the primary archive what a repository may fairly lack: the timeline of a
// failover just now, or the commit that gives a first backup its window.
func (t *task) currentCatalog(ctx context.Context, source backup.Source) (backup.Catalog, error) {
	for flushes := 0; ; flushes++ {
		catalog, err := catalogAlone(ctx, source)
		if err != nil {
			return catalog, err
		}
		if catalog.SystemID != t.Plan.SystemID {
			return catalog, fmt.Errorf("a restore from %s alone would give the database %s, whose backup is the newest, "+
				"and the live one is %s; check that no other cluster writes there, and take a backup",
				t.Job.Repositories[0], catalog.SystemID, t.Plan.SystemID)
		}
		early := catalog.Timeline < t.Plan.Lineage.Current() || errors.Is(archiver.CheckRestorable(catalog), archiver.ErrNoWindow)
		if !early || flushes == maxFlushes || flushes > 0 && !watch.Sleep(ctx, time.Second, nil) {
			return catalog, t.checkTimeline(catalog.Timeline)
		}
		if err := t.flush(ctx); err != nil && model.CodeOf(err) != model.CodeRefused && len(catalog.Damage) == 0 {
			return catalog, skipError{fmt.Errorf("the primary has yet to archive its newest WAL, and cannot be asked to: %w", err)}
		}
	}
}

// checkTimeline holds where the repository leads against the live history, which may have gone on during the test.
func (t *task) checkTimeline(found backup.Timeline) error {
	live := t.Plan.Lineage.Current()
	if found >= live && t.order.Get().Plan.Lineage.Contains(backup.Position{Timeline: found}) {
		return nil
	}
	cure := "check that no other cluster writes there"
	if found < live {
		cure = "see in drctl status why its WAL does not arrive"
	}
	return fmt.Errorf("a restore from %s alone would follow timeline %d, and the live database is on timeline %d; %s",
		t.Job.Repositories[0], found, live, cure)
}

// checkMoment skips a test to a moment that the repository never claimed.
// One that damage or a stopped archive keeps out of reach goes on to fail.
func (t *task) checkMoment(ctx context.Context, source backup.Source, catalog backup.Catalog, moment time.Time) (err error) {
	within := func(w backup.Window) bool { return w.Holds(moment) }
	for flushes := 0; moment.After(catalog.Windows[len(catalog.Windows)-1].To); flushes++ {
		if time.Until(moment) > time.Second {
			return skipError{fmt.Errorf("%s is in the future", moment.UTC().Format(time.RFC3339))}
		}
		if flushes == maxFlushes || flushes > 0 && !watch.Sleep(ctx, time.Second, nil) || t.flush(ctx) != nil {
			return nil
		}
		if catalog, err = catalogAlone(ctx, source); err != nil || len(catalog.Windows) == 0 {
			return err
		}
	}
	tooEarly := moment.Before(catalog.Backups[0].Finished) && !slices.ContainsFunc(catalog.Damage, func(d backup.Damage) bool {
		return d.Backup != "" && d.Backup < catalog.Backups[0].ID
	})
	if tooEarly || !slices.ContainsFunc(catalog.Windows, within) && len(catalog.Gaps)+len(catalog.Damage) == 0 {
		return skipError{fmt.Errorf("%s is in no window of %s; see: drctl backup list %s",
			moment.UTC().Format(time.RFC3339), t.Job.Repositories[0], t.Job.Service)}
	}
	return nil
}
