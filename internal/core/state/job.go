package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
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
func (b Backups) Cursor(kind model.JobKind) time.Time { return model.Later(b.Since, b.Fired[kind]) }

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

// Scratch is the copy that a managed database's restore test makes. It is recorded before
// AWS is asked for it, with all that it takes to delete it once its service is gone.
type Scratch struct {
	Job     model.JobID          `json:"job"`
	Service model.ServiceName    `json:"service"`
	Driver  model.DatabaseDriver `json:"driver"`
	AWS     model.AWS            `json:"aws"`
	Source  Instance             `json:"source"`
	// Token is random. It ends the copy's name and is the value of its tag.
	Token  string    `json:"token"`
	Target time.Time `json:"target"`
	// RPO is the age of the newest moment that could be restored when the test began.
	RPO     model.Duration `json:"rpo_seconds"`
	Planned time.Time      `json:"planned"`
	// Deleted is when it was found gone. The record stays for a while, in case a late request makes it again.
	Deleted time.Time `json:"deleted,omitzero"`
}

// ScratchPrefix begins the name of every scratch copy, and ScratchTag is the key of its tag.
const ScratchPrefix, ScratchTag = "failoverd-test-", "failoverd-scratch"

// Name is the copy's identifier.
func (s Scratch) Name() string { return fmt.Sprintf("%s%d-%s", ScratchPrefix, s.Job, s.Token) }

// Scratch finds a job's copy.
func (s *State) Scratch(job model.JobID) (Scratch, bool) {
	if at := slices.IndexFunc(s.Scratches, func(c Scratch) bool { return c.Job == job }); at >= 0 {
		return s.Scratches[at], true
	}
	return Scratch{}, false
}
