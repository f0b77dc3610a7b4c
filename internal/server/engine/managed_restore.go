package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/engine/rds"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// loginPatience is how long a copy that AWS calls available may refuse a login.
	loginPatience = 5 * time.Minute
	// lateCopy is how long after its deletion a copy is still looked for. AWS refuses a request that was signed before that.
	lateCopy = 15 * time.Minute
)

// managedTest is this leader's share of a managed database's restore test. What the next
// leader needs is in the state and at AWS.
type managedTest struct {
	*managed
	job      model.Job
	progress func(model.JobProgress)
	// began is when this leader found it to be the job's turn, and available when it found the copy so.
	began, available time.Time
}

func (m *managed) runJob(ctx context.Context, job model.Job, progress func(model.JobProgress)) {
	t := managedTest{managed: m, job: job, progress: progress}
	for {
		view := m.observations.View(m.store.Get(), job.Service)
		if latest, _ := view.Cluster.Job(job.ID); latest.Status != model.JobRunning {
			return
		}
		outcome, err := t.advance(ctx, view)
		if outcome != nil && ctx.Err() == nil {
			_, _ = m.store.Propose(ctx, "", commands.EndJob{Job: job.ID, Outcome: *outcome}) // The next round tries again.
		}
		if !pollAgain(ctx, err) {
			return
		}
	}
}

// advance returns the outcome once there is one. Its error is one that may pass.
func (t *managedTest) advance(ctx context.Context, view policy.View) (*model.JobOutcome, error) {
	if view.Spec.Managed == nil || view.Spec.Managed.Tests == nil {
		return &model.JobOutcome{Error: "the service no longer has restore tests"}, nil
	} else if !scheduler.HasTurn(view, t.job) {
		return nil, nil
	}
	scratch, planned := view.Cluster.Scratch(t.job.ID)
	if planned {
		t.began = scratch.Planned
	} else if t.began.IsZero() {
		t.began = view.Now
	}
	var address model.Address
	var err error
	pending, database, timeout := "planning", t.database(view), view.Spec.Managed.Tests.Timeout
	if planned {
		address, pending, err = database.Restore(ctx, scratch)
	} else if refusal, failure := t.plan(ctx, view); refusal != "" {
		return &model.JobOutcome{Error: refusal}, nil
	} else {
		err = failure
	}
	if err == nil && pending == "" {
		if t.available.IsZero() {
			t.available = time.Now()
		}
		if err = database.Answers(ctx, address); err == nil {
			return t.examine(ctx, database, scratch, address), nil
		} else if time.Since(t.available) > loginPatience {
			return &model.JobOutcome{Error: fmt.Sprintf("the copy is available, but %s cannot log in: %v", t.store.Self, err)}, nil
		}
	}
	if err != nil {
		pending = err.Error()
	}
	t.progress(model.JobProgress{Phase: fmt.Sprintf("%.60s", pending)})
	if rds.Hopeless(err) {
		return &model.JobOutcome{Error: pending}, nil
	} else if view.Now.Sub(t.began) > timeout.Std() {
		return &model.JobOutcome{Error: fmt.Sprintf("not restored within %s: %s", timeout, pending)}, nil
	}
	return nil, err
}

// plan chooses the moment and the copy's name, and commits them before AWS is asked for anything.
func (t *managedTest) plan(ctx context.Context, view policy.View) (refusal string, err error) {
	source := view.Managed.Primary
	described, err := t.database(view).Describe(ctx, source.Region)
	// The moment must be before the latest.
	newest, target := described.Restorable.Add(-time.Second).Truncate(time.Second), t.job.ToTime.Truncate(time.Second)
	switch {
	case err != nil:
		return "", err
	case described.Restorable.IsZero():
		return fmt.Sprintf("%s has no automated backups to restore", source), nil
	case target.After(newest):
		return fmt.Sprintf("%s can be restored only up to %s", source, newest.UTC().Format(time.RFC3339)), nil
	case target.IsZero():
		target = newest
	}
	_, err = t.store.Propose(ctx, "", commands.PlanScratch{Scratch: state.Scratch{
		Job: t.job.ID, Service: t.job.Service, Driver: view.Spec.Managed.Driver, AWS: view.Cluster.Topology.Regions[source.Region].AWS,
		Source: source,
		Token:  strings.ToLower(rand.Text()), Target: target.UTC(),
		RPO: model.Duration(max(0, t.store.Clock.Now().Sub(described.Restorable))),
	}})
	return "", err
}

func (t *managedTest) examine(ctx context.Context, database rds.Database, scratch state.Scratch, address model.Address) *model.JobOutcome {
	began := time.Now()
	test := &model.RestoreTest{
		Target: scratch.Target, RTO: model.Duration(t.store.Clock.Now().Sub(scratch.Planned)), RPO: scratch.RPO,
		Objectives: database.Spec.Tests.Objectives,
	}
	test.Reached, test.Checks = database.Examine(ctx, address, scratch.Target)
	test.Checking = model.Duration(time.Since(began))
	var failures []string
	for _, check := range test.Checks {
		if !check.Passed {
			failures = append(failures, fmt.Sprintf("the check %s failed: %s", check.Name, check.Detail))
		}
	}
	if test.RPO > test.Objectives.RPO {
		failures = append(failures, fmt.Sprintf("the newest moment that could be restored was %s old, and the RPO is %s",
			test.RPO.Std().Round(time.Second), test.Objectives.RPO))
	}
	if test.RTO > test.Objectives.RTO {
		failures = append(failures, fmt.Sprintf("too slow: the first query came after %s, and the RTO is %s",
			test.RTO.Std().Round(time.Millisecond), test.Objectives.RTO))
	}
	return &model.JobOutcome{Test: test, Error: strings.Join(failures, "\n")}
}

// deleteCopies is the leader's loop that deletes the copy of each test that has ended, however and under whichever leader.
func (m *managed) deleteCopies(ctx context.Context) {
	watch.Each(ctx, &m.store.Value, func(current *state.State) (ended []model.JobID) {
		for _, scratch := range current.Scratches {
			if job, _ := current.Job(scratch.Job); job.Status != model.JobRunning {
				ended = append(ended, scratch.Job)
			}
		}
		return ended
	}, func(ctx context.Context, job model.JobID) {
		for pause := awsPoll / 2; ctx.Err() == nil; pause = min(pause*3/2, 30*awsPoll) {
			if err := m.deleteCopy(ctx, job); err != nil && !errors.Is(err, context.Canceled) {
				test, _ := m.store.Get().Job(job)
				m.log.Warn("the copy of a restore test is not deleted yet", "service", test.Service, "job", job, "error", err)
			}
			watch.Sleep(ctx, pause, nil)
		}
	})
}

func (m *managed) deleteCopy(ctx context.Context, job model.JobID) error {
	scratch, known := m.store.Get().Scratch(job)
	if !known {
		return nil
	}
	pending, err := rds.Delete(ctx, scratch, m.dir.Path)
	if forget := !scratch.Deleted.IsZero() && m.store.Clock.Now().Sub(scratch.Deleted) > lateCopy; err == nil && pending == "" &&
		(forget || scratch.Deleted.IsZero()) {
		_, err = m.store.Propose(ctx, "", commands.ClearScratch{Job: job, Forget: forget})
	}
	return err
}
