package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/agent/archiver"
	"github.com/failoverd/failoverd/internal/agent/instance"
	"github.com/failoverd/failoverd/internal/agent/jobs"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/peer/transport"
	"github.com/failoverd/failoverd/internal/platform/logs"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/repositories"
)

// runStandalone is an agent with no database. It takes no part in any lease, so
// it needs no admission: it only does the jobs that the leader orders.
func (p *process) runStandalone(ctx context.Context, loops *sync.WaitGroup, mux *transport.Mux) error {
	runner := &jobs.Runner{Dir: p.dir, Log: p.log}
	loops.Go(func() { runner.Run(ctx) })
	p.started()
	p.log.Info("the agent is running, with no database", "address", p.dir.Address)
	return api.Serve(ctx, mux.Listener(transport.HTTP), jobRoutes(runner))
}

func jobRoutes(runner *jobs.Runner) *http.ServeMux {
	mux := http.NewServeMux()
	api.Handle(mux, api.RouteNodeLogs, func(context.Context, api.Request[api.Empty]) (summary.Logs, error) {
		return logs.Read(runner.Dir.StateDir()), nil
	})
	api.Handle(mux, api.RouteNodeJob, func(ctx context.Context, r api.Request[model.JobOrder]) (api.JobState, error) {
		return runner.Order(ctx, r.Body)
	})
	api.Handle(mux, api.RouteNodeRestoreCheck, func(ctx context.Context, r api.Request[model.JobOrder]) (summary.ReplacePlan, error) {
		return runner.CheckRestore(ctx, r.Body)
	})
	api.Handle(mux, api.RouteNodeList, func(ctx context.Context, r api.Request[model.BackupPlan]) ([]api.Listing, error) {
		return runner.List(ctx, r.Body)
	})
	api.Handle(mux, api.RouteNodeDocuments, func(ctx context.Context, r api.Request[api.DocumentsOrder]) (api.Empty, error) {
		return api.Empty{}, runner.KeepDocuments(ctx, r.Body)
	})
	api.Handle(mux, api.RouteNodeRecord, func(ctx context.Context, r api.Request[api.RecordOrder]) (model.ServiceRecord, error) {
		return runner.Record(ctx, r.Body)
	})
	return mux
}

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

// earlierBackups are what a node found in the repositories of one spec.
type earlierBackups struct {
	spec  model.BackupSpec
	found []model.FoundBackups
}

// findEarlierBackups has an empty node of a service with no database look for backups of an earlier one.
func (p *process) findEarlierBackups(ctx context.Context) {
	for {
		a, err := p.assignments.Until(ctx, func(a model.Assignment) bool { return a.Epoch > 0 || a.Archiving != nil })
		if err != nil || a.Epoch > 0 {
			return
		}
		pause := 50 * time.Millisecond
		if began := time.Now(); p.node.Reconciler.Findings.Get().Empty {
			p.earlierBackups.Set(earlierBackups{a.Archiving.Spec, p.readEarlierBackups(ctx, a.Archiving.Spec)})
			// A large archive takes long to list.
			pause = max(time.Second, time.Since(began))
		}
		if !watch.Sleep(ctx, pause, nil) {
			return
		}
	}
}

func (p *process) readEarlierBackups(ctx context.Context, spec model.BackupSpec) []model.FoundBackups {
	ctx, cancel := context.WithTimeout(ctx, api.ListingWait)
	defer cancel()
	key, keyErr := p.dir.BackupKey()
	store := repositories.Open(spec, p.dir.Path, key.Public())
	return watch.AtOnce(spec.Backup.Destinations(), func(_ int, name model.RepositoryName) model.FoundBackups {
		holding, err := store.Holding(ctx, name)
		holding.OtherKey = holding.OtherKey && keyErr == nil
		found := model.FoundBackups{Repository: name, NewestBackup: holding, Places: spec.Places()}
		if err != nil {
			found.Error = fmt.Sprintf("%.500v", err)
		}
		return found
	})
}

// currentEarlierBackups never lets a repository pass for empty before it has been read.
func (p *process) currentEarlierBackups(a model.Assignment) (unread []model.FoundBackups) {
	if a.Epoch > 0 || a.Archiving == nil {
		return nil
	}
	if last := p.earlierBackups.Get(); reflect.DeepEqual(last.spec, a.Archiving.Spec) {
		return last.found
	}
	for _, name := range a.Archiving.Spec.Backup.Destinations() {
		unread = append(unread, model.FoundBackups{Repository: name, Places: a.Archiving.Spec.Places(), Error: "it has not answered yet"})
	}
	return unread
}
