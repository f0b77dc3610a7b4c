package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/failoverd/failoverd/internal/agent/archiver"
	"github.com/failoverd/failoverd/internal/agent/jobs"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// restorable is the newest moment that a cold node could restore, or why there is none.
type restorable struct {
	upTo time.Time
	err  error
}

// stayCold leaves a node with no data so, and says what it could restore.
func (s *supervisor) stayCold(p pass) error {
	switch found := s.restorable.Get(); {
	case s.database.missing != nil:
		return s.database.missing
	case found.err != nil:
		return p.is(model.PhaseCold, "can restore nothing: %v", found.err)
	case found.upTo.IsZero():
		return p.is(model.PhaseCold, "has yet to look at the backups")
	default:
		p.found.CaughtUp = found.upTo
		return p.is(model.PhaseCold, "can restore up to %s", found.upTo.UTC().Format(time.DateTime+" UTC"))
	}
}

// keepRestorable has a cold node look at the backups as its restore would. Listing
// them is not cheap, so it does so seldom while the primary lives.
func (r *reporter) keepRestorable(ctx context.Context, runner *jobs.Runner) {
	var looked time.Time
	var known *model.Archiving
	for watch.Sleep(ctx, 250*time.Millisecond, nil) {
		a, found := r.assignments.Get(), r.restorable.Get()
		if r.findings.Get().Phase != model.PhaseCold || a.Archiving == nil {
			looked = time.Time{}
			r.restorable.Set(restorable{})
			continue
		}
		every := min(max(a.RPO.Std()/16, time.Second), 10*time.Minute)
		if silent := monotonic.Now().Sub(r.grantor.Last(a.Service).At); found.upTo.IsZero() || silent > a.Length.Std()/2 {
			every = min(every, max(time.Second, a.Length.Std()/2))
		}
		if time.Since(looked) < every && reflect.DeepEqual(known, a.Archiving) {
			continue
		}
		found.upTo, found.err = r.newestMoment(ctx, a, runner)
		looked, known = time.Now(), a.Archiving
		r.restorable.Set(found)
		r.wake()
	}
}

func (n *node) newestMoment(ctx context.Context, a model.Assignment, runner *jobs.Runner) (time.Time, error) {
	if key, err := n.dir.BackupKey(); err != nil {
		return time.Time{}, err
	} else if a.Archiving.Spec.Backup.Traits().UsesKey && !key.CanRead() {
		return time.Time{}, errors.New("it has only the public backup key; run drctl init again and copy backup.key to its directory")
	}
	listings, err := runner.List(ctx, survivingBackups(a))
	var newest time.Time
	for _, listing := range listings {
		if len(listing.GuidedWindows) > 0 {
			// A failover's restore is given the lineage.
			listing.Windows, listing.GuidedWindows = listing.GuidedWindows, nil
		}
		if listing.Error != "" {
			err = cmp.Or(err, fmt.Errorf("%s: %s", listing.Repository, listing.Error))
		} else if broken := archiver.Whole(listing.Catalog); broken != nil {
			err = cmp.Or(err, fmt.Errorf("%s: %w", listing.Repository, broken))
		} else if end := listing.Windows[len(listing.Windows)-1].To; end.After(newest) {
			newest = end
		}
	}
	if newest.IsZero() {
		return newest, err
	}
	return newest, nil
}

// survivingBackups are those that would be left without the holder's region.
func survivingBackups(a model.Assignment) model.BackupPlan {
	return model.BackupPlan{Spec: a.Archiving.Spec.Outside(a.Database.Nodes[a.Holder].Region), SystemID: a.SystemID, Lineage: a.Lineage}
}
