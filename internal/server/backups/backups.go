// Package backups starts backups and restore tests when they are due, and keeps the topology in the repositories.
package backups

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/state"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Engines take jobs to their end.
type Engines interface {
	RunJob(ctx context.Context, job model.Job, progress func(model.JobProgress))
}

// Scheduler is the leader's part in backups. It is apart from the controller, so that nothing here can delay a failover.
type Scheduler struct {
	Log          *slog.Logger
	Store        *store.Store
	Peers        *peers.Pool
	Observations *observe.Observations
	Engines      Engines

	mu       sync.Mutex
	progress map[model.JobID]*model.JobProgress
}

// Progress says how far a job has come. It is nil unless this leader runs the job and has heard of it.
func (s *Scheduler) Progress(job model.JobID) *model.JobProgress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progress[job]
}

func (s *Scheduler) runJob(ctx context.Context, job model.Job) {
	s.Engines.RunJob(ctx, job, func(progress model.JobProgress) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.progress == nil {
			s.progress = map[model.JobID]*model.JobProgress{}
		}
		s.progress[job.ID] = &progress
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.progress, job.ID)
}

// Run is the leader's loop for backups and restore tests.
func (s *Scheduler) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { watch.Each(ctx, &s.Store.Paced, repositoryNames, s.keepDocuments) })
	var started model.JobID
	for {
		current, changed := s.Store.WatchAll()
		for _, job := range current.Jobs {
			if job.ID > started && job.Status == model.JobRunning {
				started = job.ID
				loops.Go(func() { s.runJob(ctx, job) })
			}
		}
		for name := range current.Topology.Services {
			view := s.Observations.View(s.Store.Get(), name)
			if command := monitor.ChangedAlerts(view); command != nil {
				_, _ = s.Store.Propose(ctx, "", command) // the next round tries again
			}
			if command, by := scheduler.DueJob(view); command != nil {
				if _, err := s.Store.Propose(ctx, by, command); err != nil && ctx.Err() == nil {
					s.Log.Warn("a job was not started", "service", name, "error", err)
				}
			}
		}
		if !watch.Sleep(ctx, 500*time.Millisecond, changed) {
			return
		}
	}
}

// documentsRetry is the pause after a repository has not taken its documents.
const documentsRetry = 5 * time.Second

func repositoryNames(current *state.State) []model.RepositoryName {
	return slices.Collect(maps.Keys(current.Topology.Repositories))
}

// documentsMark changes whenever a service's documents should be stored again. Each
// backup changes it too, so that one that was damaged or removed comes back.
type documentsMark struct {
	topology uint64
	epoch    fencing.Epoch
	backedUp time.Time
}

// keepDocuments is the leader's loop that keeps the topology, and a record of each
// service, in one repository. Only a backup that has succeeded there shows that the
// repository is this cluster's to write to.
func (s *Scheduler) keepDocuments(ctx context.Context, repository model.RepositoryName) {
	kept, said := map[model.ServiceName]documentsMark{}, ""
	for {
		current, changed := s.Store.WatchAll()
		topology := &api.TopologyFile{Version: current.TopologyVersion, File: current.TopologyFile}
		if len(topology.File) == 0 {
			topology = nil
		}
		for name, spec := range current.Topology.Services {
			service := current.Service(name)
			mark := documentsMark{current.TopologyVersion, service.Epoch, service.Backups.Latest[repository]}
			if mark == kept[name] || mark.backedUp.IsZero() || !service.Writing || service.Ownership.Released ||
				spec.Backup == nil || !slices.Contains(spec.Backup.Repositories, repository) {
				continue
			}
			err := s.storeDocuments(ctx, current, name, api.DocumentsOrder{Repository: repository, Topology: topology})
			if err == nil {
				kept[name], topology = mark, nil
				continue
			}
			if changed = nil; ctx.Err() == nil && err.Error() != said {
				said = err.Error()
				s.Log.Warn("cannot keep the topology with the backups", "service", name, "repository", repository, "error", err)
			}
		}
		if !watch.Sleep(ctx, documentsRetry, changed) {
			return
		}
	}
}

func (s *Scheduler) storeDocuments(
	ctx context.Context, current *state.State, name model.ServiceName, order api.DocumentsOrder,
) (err error) {
	if order.Plan, err = current.BackupPlan(name); err != nil {
		return err
	}
	service := current.Service(name)
	order.Record = model.ServiceRecord{Epoch: service.Epoch, Ownership: service.Ownership}
	order.Record.Ownership.Pending = nil
	_, err = peers.AskAgent[api.Empty](ctx, s.Peers, service.Holder, api.RouteNodeDocuments, order, api.DocumentsWait)
	return err
}
