// Package jobs takes backups and runs restore tests on an agent, as the leader orders.
package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/agent/archiver"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/repositories"
)

const (
	// orderWait is how long an order is held for its job to end.
	orderWait = 250 * time.Millisecond
	// maxText bounds each message that goes into the Raft log.
	maxText = 2000
)

// Runner does each job once, however often it is ordered.
type Runner struct {
	Dir nodedir.Dir
	Log *slog.Logger
	// Node is nil for an agent with no database.
	Node *watch.Value[archiver.Node]
	// Listed, if set, is told what a listing found.
	Listed func(model.RepositoryName, backup.Catalog)

	mu      sync.Mutex
	latest  map[lane]*task
	stopped bool
	running sync.WaitGroup
	scratch sync.Mutex
}

// lane holds one job at a time. A later job there means that the leader has given the earlier up.
type lane struct {
	service model.ServiceName
	kind    model.JobKind
}

type task struct {
	model.JobOrder
	*Runner
	cancel context.CancelFunc
	state  watch.Value[api.JobState]
	// order is the leader's latest. It follows a primary that moves during the job.
	order watch.Value[model.JobOrder]
}

// Run clears away what a crashed test left, and ends every job when ctx does.
func (r *Runner) Run(ctx context.Context) {
	r.sweep()
	<-ctx.Done()
	r.mu.Lock()
	r.stopped = true
	for _, t := range r.latest {
		t.cancel()
	}
	r.mu.Unlock()
	r.running.Wait()
}

// Order starts, stops or merely reports on a job.
func (r *Runner) Order(ctx context.Context, order model.JobOrder) (api.JobState, error) {
	t, err := r.take(order)
	if t == nil {
		return api.JobState{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, orderWait)
	defer cancel()
	state, _ := t.state.Until(ctx, ended)
	return state, nil
}

func ended(state api.JobState) bool { return state.Outcome != nil }

func (r *Runner) take(order model.JobOrder) (*task, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	job, at := order.Job, lane{order.Job.Service, order.Job.Kind}
	last := r.latest[at]
	same := last != nil && last.Job.ID == job.ID && last.Job.Started.Equal(job.Started)
	switch {
	case r.stopped:
		return nil, model.Errorf(model.CodeUnavailable, "the agent is stopping")
	case job.Status != model.JobRunning:
		if same {
			last.cancel()
		}
		return nil, nil
	case same:
		last.order.Set(order)
		return last, nil
	case last != nil && last.Job.ID > job.ID && last.Job.Started.After(job.Started):
		return nil, model.Errorf(model.CodeConflict, "%s has come after %s", last.Job.Title(), job.Title())
	}
	ctx, cancel := context.WithCancel(context.Background())
	t := &task{JobOrder: order, Runner: r, cancel: cancel}
	t.order.Set(order)
	t.state.Set(api.JobState{Attempt: rand.Text()})
	if r.latest == nil {
		r.latest = map[lane]*task{}
	}
	r.latest[at] = t
	r.running.Go(func() {
		defer cancel()
		if last != nil {
			last.cancel()
			_, _ = last.state.Until(ctx, ended)
		}
		t.run(ctx)
	})
	return t, nil
}

func (t *task) run(ctx context.Context) {
	t.Log.Info(t.Job.Title()+" begins", "service", t.Job.Service, "job", t.Job.ID)
	var outcome model.JobOutcome
	key, err := t.Dir.BackupKey()
	switch {
	case err != nil:
	case t.Job.Kind == model.JobBackup:
		err = t.backUp(ctx, key.Public(), &outcome)
	case t.Job.Kind == model.JobTest:
		err = t.test(ctx, key, &outcome)
	case t.Job.Kind == model.JobRestore:
		outcome.Restored, err = t.restore(ctx, key, &outcome)
	case t.Job.Kind == model.JobRebuild:
		err = t.rehearseRebuild(ctx, key, &outcome)
	case t.Job.Kind == model.JobScratch:
		outcome.Detail, err = t.rehearse(ctx)
	default:
		err = fmt.Errorf("this agent does not know jobs of the kind %q; upgrade it", t.Job.Kind)
	}
	if err != nil {
		outcome.Error, outcome.BadPage = brief(err), errors.Is(err, backup.ErrBadPage)
		_, outcome.Skipped = errors.AsType[skipError](err)
	}
	t.Log.Info(t.Job.Title()+" has ended", "service", t.Job.Service, "job", t.Job.ID, "error", err)
	t.mu.Lock()
	defer t.mu.Unlock()
	// A job that the agent's own end cut short has no outcome: the next agent does it again.
	t.state.Update(func(s *api.JobState) bool {
		if !t.stopped {
			s.Outcome = &outcome
		}
		return true
	})
	debug.FreeOSMemory()
}

func brief(err error) string { return fmt.Sprintf("%.*s", maxText, err.Error()) }

func (t *task) progress(phase string, done, total int64) {
	t.state.Update(func(s *api.JobState) bool {
		s.Progress = model.JobProgress{Phase: phase, Done: done, Total: total}
		return false
	})
}

// flush asks the primary to archive all that it has.
func (t *task) flush(ctx context.Context) error {
	order := t.order.Get()
	if order.Primary == "" {
		return errors.New("there is no primary to ask")
	}
	ctx, cancel := context.WithTimeout(ctx, api.FlushWait+5*time.Second)
	defer cancel()
	primary := api.NewPeer(t.Dir.Credentials, model.Identity{Role: model.RoleAgent, Name: order.Primary}, order.PrimaryAddress, nil)
	defer primary.Close()
	_, err := api.Call[api.Empty](ctx, primary, api.RouteNodeFlush, api.Empty{})
	return err
}

// List reads every repository of a service at once.
func (r *Runner) List(ctx context.Context, plan model.BackupPlan) ([]api.Listing, error) {
	ctx, cancel := context.WithTimeout(ctx, api.ListingWait)
	defer cancel()
	key, err := r.Dir.BackupKey()
	if err != nil {
		return nil, err
	}
	names := plan.Spec.Backup.Destinations()
	store, listings := repositories.Open(plan.Spec, r.Dir.Path, key).Expecting(plan.BackedUp), make([]api.Listing, len(names))
	var calls sync.WaitGroup
	for i, name := range names {
		calls.Go(func() {
			var catalog backup.Catalog
			source, err := store.Source(ctx, plan.SystemID, name)
			if err == nil {
				catalog, err = source.Catalog(ctx, plan.Lineage)
			}
			if listings[i] = (api.Listing{Repository: name, Catalog: catalog}); err != nil {
				listings[i].Error = brief(err)
			} else if r.Listed != nil {
				r.Listed(name, catalog)
			}
		})
	}
	calls.Wait()
	return listings, nil
}
