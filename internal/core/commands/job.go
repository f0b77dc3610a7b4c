package commands

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

const (
	// keptJobs and maxQueued count for each service and kind.
	keptJobs  = 40
	maxQueued = 4
)

// rescheduled starts a new or changed schedule from now, so that it does not
// catch up on times at which it did not exist.
func rescheduled(b state.Backups, old, next *model.Backup, now time.Time) state.Backups {
	switch {
	case next == nil:
		return state.Backups{}
	case old == nil:
		return state.Backups{Since: now}
	case old.Schedule != next.Schedule || old.Verify.Schedule != next.Verify.Schedule:
		b.Since = now
	}
	return b
}

// withoutMoved forgets the backups of each repository whose name no longer stands for the same place.
func withoutMoved(b state.Backups, old, next map[model.RepositoryName]model.Repository) state.Backups {
	place := func(r model.Repository) [4]string { return [4]string{r.Path, r.S3.Endpoint, r.S3.Bucket, r.S3.Prefix} }
	b.Latest = maps.Clone(b.Latest)
	maps.DeleteFunc(b.Latest, func(name model.RepositoryName, _ time.Time) bool { return place(old[name]) != place(next[name]) })
	return b
}

// StartJob queues a job.
type StartJob struct {
	Job model.Job `json:"job"`
	// Due is the scheduled time that it answers to, if any. That and every other
	// time that has passed then count as fired, whichever leader proposes them.
	Due time.Time `json:"due,omitzero"`
}

func (c StartJob) apply(e *edit) error {
	job := c.Job
	if err := e.canStart(job); err != nil {
		return err
	}
	earlier := e.JobsOf(job.Service, job.Kind)
	if job.Token != "" && slices.ContainsFunc(earlier, func(j model.Job) bool { return j.Token == job.Token }) {
		return nil
	}
	ended := slices.DeleteFunc(slices.Clone(earlier), func(j model.Job) bool { return j.Status == model.JobRunning })
	if len(earlier)-len(ended) >= maxQueued {
		return conflict("%s already has %d jobs of this kind under way; see: drctl backup history %[1]s", job.Service, maxQueued)
	}
	if service := e.Service(job.Service); !c.Due.IsZero() {
		if !c.Due.After(service.Backups.Cursor(job.Kind)) {
			return conflict("the schedule has already fired for %s", c.Due.Format(time.RFC3339))
		}
		service.Backups.Fired = with(service.Backups.Fired, job.Kind, model.Later(c.Due, e.at))
		e.set(job.Service, service)
	}
	job.ID, job.By, job.Status, job.Started = 1, e.by, model.JobRunning, e.at
	if n := len(e.Jobs); n > 0 {
		job.ID = e.Jobs[n-1].ID + 1
	}
	e.Jobs = append(slices.DeleteFunc(slices.Clone(e.Jobs), func(j model.Job) bool {
		return len(earlier) >= keptJobs && j.ID == ended[0].ID
	}), job)
	return nil
}

// EndJob gives a job its outcome.
type EndJob struct {
	Job       model.JobID      `json:"job"`
	Outcome   model.JobOutcome `json:"outcome"`
	Cancelled bool             `json:"cancelled,omitempty"`
	// Node is set if another node took the job over.
	Node model.MemberName `json:"node,omitempty"`
}

func (c EndJob) apply(e *edit) error {
	job, ok := e.Job(c.Job)
	switch {
	case !ok:
		return model.Errorf(model.CodeNotFound, "there is no job %d", c.Job)
	case job.Status == model.JobCancelled && c.Cancelled:
		return nil
	case job.Status != model.JobRunning:
		return conflict("%s has ended: %s", job.Title(), job.Status)
	}
	job.Status, job.Ended, job.JobOutcome = model.JobSucceeded, e.at, c.Outcome
	switch job.Node = cmp.Or(c.Node, job.Node); {
	case c.Cancelled:
		job.Status = model.JobCancelled
	case job.Skipped:
		job.Status = model.JobSkipped
	case job.Error != "":
		job.Status = model.JobFailed
	}
	if job.Status == model.JobFailed && job.Kind == model.JobTest {
		service := e.Service(job.Service)
		service.Backups.Doubted = e.at
		e.put(job.Service, service)
	}
	e.Jobs = slices.Clone(e.Jobs)
	e.Jobs[slices.IndexFunc(e.Jobs, func(j model.Job) bool { return j.ID == job.ID })] = job
	for _, taken := range job.Backups {
		service := e.Service(job.Service)
		service.Backups.Latest = with(service.Backups.Latest, taken.Repository, job.Started)
		e.put(job.Service, service)
	}
	e.record(string(job.Kind), job.Service, state.JobSummary(job))
	e.rememberJob(job)
	// A success in one repository says nothing of another.
	for _, repository := range job.Repositories {
		subject, message := fmt.Sprintf("%s of %s", job.Kind, repository), fmt.Sprintf("%s: %s", job.Service, state.JobSummary(job))
		if job.Status == model.JobSucceeded ||
			slices.ContainsFunc(job.Backups, func(b model.BackupTaken) bool { return b.Repository == repository }) {
			e.resolve(job.Service, subject, message)
		} else if job.Status == model.JobFailed {
			e.raise(model.TopicBackup, job.Service, subject, message)
		}
	}
	return nil
}

// canStart says why a service can have no job of a kind.
func (e *edit) canStart(job model.Job) error {
	if spec := e.Topology.Services[job.Service]; spec.Engine().ProviderBacksUp && spec.Schedules() != nil && job.Kind == model.JobTest {
		return nil
	}
	_, err := e.BackupPlan(job.Service)
	return err
}

// PlanScratch gives a job its one copy.
type PlanScratch struct {
	Scratch state.Scratch `json:"scratch"`
}

func (c PlanScratch) apply(e *edit) error {
	scratch := c.Scratch
	if _, planned := e.Scratch(scratch.Job); planned {
		return nil
	} else if job, _ := e.Job(scratch.Job); job.Status != model.JobRunning || scratch.Token == "" {
		return conflict("job %d is not under way, or its copy has no token", scratch.Job)
	}
	scratch.Planned = e.at
	e.Scratches = append(slices.Clip(e.Scratches), scratch)
	e.record(string(model.JobTest), scratch.Service,
		fmt.Sprintf("restore test %d restores %s into %s", scratch.Job, scratch.Source, scratch.Name()))
	return nil
}

// ClearScratch records that the copy of a job that has ended is gone.
type ClearScratch struct {
	Job model.JobID `json:"job"`
	// Forget also drops the record.
	Forget bool `json:"forget,omitempty"`
}

func (c ClearScratch) apply(e *edit) error {
	at := slices.IndexFunc(e.Scratches, func(s state.Scratch) bool { return s.Job == c.Job })
	if job, _ := e.Job(c.Job); job.Status == model.JobRunning {
		return conflict("%s is under way", job.Title())
	} else if at < 0 {
		return nil
	}
	e.Scratches = slices.Clone(e.Scratches)
	if scratch := &e.Scratches[at]; scratch.Deleted.IsZero() {
		scratch.Deleted = e.at
		e.record(string(model.JobTest), scratch.Service, fmt.Sprintf("%s, the copy of restore test %d, is gone", scratch.Name(), c.Job))
	}
	if c.Forget {
		e.Scratches = slices.Delete(e.Scratches, at, at+1)
	}
	return nil
}
