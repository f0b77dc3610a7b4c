package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/failoverd/failoverd/internal/agent/archiver"
	"github.com/failoverd/failoverd/internal/agent/instance"
	"github.com/failoverd/failoverd/internal/agent/jobs"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// keepRestorable has a cold node look at the backups as its restore would. Listing
// them is not cheap, so it does so seldom while the primary lives.
func (p *process) keepRestorable(ctx context.Context, runner *jobs.Runner) {
	var looked time.Time
	var known *model.Archiving
	for watch.Sleep(ctx, 250*time.Millisecond, nil) {
		a, found := p.assignments.Get(), p.database.Restorable.Get()
		if p.node.Reconciler.Findings.Get().Phase != model.PhaseCold || a.Archiving == nil {
			looked = time.Time{}
			p.database.Restorable.Set(instance.Restorable{})
			continue
		}
		every := min(max(a.RPO.Std()/16, time.Second), 10*time.Minute)
		if silent := monotonic.Now().Sub(p.node.Grantor.Last(a.Service).At); found.UpTo.IsZero() || silent > a.Length.Std()/2 {
			every = min(every, max(time.Second, a.Length.Std()/2))
		}
		if time.Since(looked) < every && reflect.DeepEqual(known, a.Archiving) {
			continue
		}
		found.UpTo, found.Err = p.newestMoment(ctx, a, runner)
		looked, known = time.Now(), a.Archiving
		p.database.Restorable.Set(found)
		p.wake.Raise()
	}
}

func (p *process) newestMoment(ctx context.Context, a model.Assignment, runner *jobs.Runner) (time.Time, error) {
	if key, err := p.dir.BackupKey(); err != nil {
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
		} else if broken := archiver.CheckRestorable(listing.Catalog); broken != nil {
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
