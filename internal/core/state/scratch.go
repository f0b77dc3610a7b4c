package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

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

// canStart says why a service can have no job of a kind.
func (s *State) canStart(job model.Job) error {
	if spec := s.Topology.Services[job.Service]; spec.Engine().ProviderBacksUp && spec.Schedules() != nil && job.Kind == model.JobTest {
		return nil
	}
	_, err := s.BackupPlan(job.Service)
	return err
}

// PlanScratch gives a job its one copy.
type PlanScratch struct {
	Scratch Scratch `json:"scratch"`
}

func (c PlanScratch) apply(e *edit) error {
	scratch := c.Scratch
	if _, planned := e.Scratch(scratch.Job); planned {
		return nil
	} else if job, _ := e.Job(scratch.Job); job.Status != model.JobRunning || scratch.Token == "" {
		return model.Errorf(model.CodeConflict, "job %d is not under way, or its copy has no token", scratch.Job)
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
	at := slices.IndexFunc(e.Scratches, func(s Scratch) bool { return s.Job == c.Job })
	if job, _ := e.Job(c.Job); job.Status == model.JobRunning {
		return model.Errorf(model.CodeConflict, "%s is under way", job.Title())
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
