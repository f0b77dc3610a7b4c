package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

const (
	// keptJobs and maxQueued count for each service and kind.
	keptJobs  = 40
	maxQueued = 4
)

// Backups is what the cluster remembers of a service's backups.
type Backups struct {
	// Since is when the schedules were last set.
	Since time.Time `json:"since"`
	// Fired is when each schedule last started a job.
	Fired map[model.JobKind]time.Time `json:"fired,omitempty"`
	// Latest is when the newest backup in each repository began.
	Latest map[model.RepositoryName]time.Time `json:"latest,omitempty"`
	// Doubted is when a restore test last failed.
	Doubted time.Time `json:"doubted,omitzero"`
}

// Cursor is the moment after which a schedule next fires.
func (b Backups) Cursor(kind model.JobKind) time.Time {
	if fired := b.Fired[kind]; fired.After(b.Since) {
		return fired
	}
	return b.Since
}

// configured starts a new or changed schedule from now, so that it does not
// catch up on times at which it did not exist.
func (b Backups) configured(old, next *model.Backup, now time.Time) Backups {
	switch {
	case next == nil:
		return Backups{}
	case old == nil:
		return Backups{Since: now}
	case old.Schedule != next.Schedule || old.Verify.Schedule != next.Verify.Schedule:
		b.Since = now
	}
	return b
}

// moved forgets the backups of each repository whose name no longer stands for the same place.
func (b Backups) moved(old, next map[model.RepositoryName]model.Repository) Backups {
	place := func(r model.Repository) [4]string { return [4]string{r.Path, r.S3.Endpoint, r.S3.Bucket, r.S3.Prefix} }
	b.Latest = maps.Clone(b.Latest)
	maps.DeleteFunc(b.Latest, func(name model.RepositoryName, _ time.Time) bool { return place(old[name]) != place(next[name]) })
	return b
}

// Job finds a job.
func (s *State) Job(id model.JobID) (model.Job, bool) {
	if at := slices.IndexFunc(s.Jobs, func(j model.Job) bool { return j.ID == id }); at >= 0 {
		return s.Jobs[at], true
	}
	return model.Job{}, false
}

// JobsOf lists a service's jobs of one kind, oldest first.
func (s *State) JobsOf(service model.ServiceName, kind model.JobKind) (jobs []model.Job) {
	for _, job := range s.Jobs {
		if job.Service == service && job.Kind == kind {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// BackupPlan says where a service's backups are.
func (s *State) BackupPlan(name model.ServiceName) (model.BackupPlan, error) {
	spec, ok := s.Topology.BackupSpec(name)
	if s.Topology.Services[name].Engine().ProviderBacksUp {
		return model.BackupPlan{}, model.Errorf(model.CodeInvalid,
			"RDS takes and restores the backups of %s; failoverd only tests them: drctl backup verify %[1]s", name)
	} else if !ok {
		return model.BackupPlan{}, model.Errorf(model.CodeInvalid, "%s has no backups; give it a backup section in the topology file", name)
	}
	service := s.Service(name)
	if service.Epoch == 0 && service.Found.SystemID != "" {
		return model.BackupPlan{Spec: spec, SystemID: service.Found.SystemID, Lineage: wal.Lineage{{Timeline: service.Found.Timeline}}}, nil
	} else if service.SystemID == "" {
		return model.BackupPlan{}, model.Errorf(model.CodeConflict, "%s has no database yet; see: drctl status %[1]s", name)
	}
	return model.BackupPlan{Spec: spec, SystemID: service.SystemID, Lineage: service.Lineage, BackedUp: service.Backups.Latest}, nil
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
		return model.Errorf(model.CodeConflict, "%s already has %d jobs of this kind under way; see: drctl backup history %[1]s",
			job.Service, maxQueued)
	}
	if service := e.Service(job.Service); !c.Due.IsZero() {
		if !c.Due.After(service.Backups.Cursor(job.Kind)) {
			return model.Errorf(model.CodeConflict, "the schedule has already fired for %s", c.Due.Format(time.RFC3339))
		}
		service.Backups.Fired = with(service.Backups.Fired, job.Kind, slices.MaxFunc([]time.Time{c.Due, e.at}, time.Time.Compare))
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
		return model.Errorf(model.CodeConflict, "%s has ended: %s", job.Title(), job.Status)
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
	e.record(string(job.Kind), job.Service, JobSummary(job))
	e.rememberJob(job)
	// A success in one repository says nothing of another.
	for _, repository := range job.Repositories {
		subject, message := fmt.Sprintf("%s of %s", job.Kind, repository), fmt.Sprintf("%s: %s", job.Service, JobSummary(job))
		if job.Status == model.JobSucceeded ||
			slices.ContainsFunc(job.Backups, func(b model.BackupTaken) bool { return b.Repository == repository }) {
			e.resolve(job.Service, subject, message)
		} else if job.Status == model.JobFailed {
			e.raise(model.TopicBackup, job.Service, subject, message)
		}
	}
	return nil
}

// JobSummary is the outcome of a job in a sentence.
func JobSummary(job model.Job) string {
	message := fmt.Sprintf("%s of %s on %s %s", job.Title(), List(job.Repositories), job.Place(), job.Status)
	switch {
	case job.Status == model.JobFailed && job.Kind == model.JobTest:
		return fmt.Sprintf("%s: %s; to repeat it: %s", message, job.Error, job.Repeat())
	case job.Kind == model.JobBackup:
		message = fmt.Sprintf("%s from %s to %s %s", job.Title(), job.Node, List(job.Repositories), job.Status)
	case job.Test != nil:
		return fmt.Sprintf("%s: RTO %s of %s, RPO %s of %s", message, job.Test.RTO.Std().Round(10*time.Millisecond),
			job.Test.Objectives.RTO, job.Test.RPO.Std().Round(100*time.Millisecond), job.Test.Objectives.RPO)
	}
	if job.Error != "" {
		message += ": " + job.Error
	}
	return message
}
