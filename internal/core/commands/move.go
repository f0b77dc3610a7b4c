package commands

import (
	"cmp"
	"fmt"
	"reflect"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// runService returns a run that has yet to promote, and its service.
func (e *edit) runService(id model.RunID) (*state.Run, state.Service, error) {
	run, err := e.running(id)
	if err != nil {
		return nil, state.Service{}, err
	}
	service, err := e.service(run.Service, run.Epoch)
	return run, service, err
}

// Drain has the holder stop for a switchover. It starts again if the run ends unrevoked.
type Drain struct {
	Run model.RunID `json:"run"`
}

func (c Drain) apply(e *edit) error {
	run, service, err := e.runService(c.Run)
	if err != nil || service.Draining == c.Run {
		return err
	}
	service.Draining = c.Run
	e.put(run.Service, service)
	return nil
}

// FollowDonor has one standby stop following the fenced holder, and the others follow it.
type FollowDonor struct {
	Run    model.RunID      `json:"run"`
	Source model.MemberName `json:"source"`
}

func (c FollowDonor) apply(e *edit) error {
	run, service, err := e.runService(c.Run)
	if err != nil || service.Source == c.Source {
		return err
	}
	if service.Proof == nil {
		return conflict("epoch %d of %s is not fenced", service.Epoch, run.Service)
	}
	service.Source = c.Source
	e.put(run.Service, service)
	e.record("gather", run.Service, fmt.Sprintf("the other standbys take the rest of the log from %s", c.Source))
	return nil
}

// Restored records that a run's copy is complete.
type Restored struct {
	Run     model.RunID `json:"run"`
	Lineage wal.Lineage `json:"lineage"`
	// Reached is the time of its last commit.
	Reached time.Time `json:"reached,omitzero"`
}

func (c Restored) apply(e *edit) error {
	run, service, err := e.runService(c.Run)
	if err != nil {
		return err
	}
	if run.Timeline == 0 || c.Lineage.Current() != run.Timeline {
		return conflict("the copy is on timeline %d, not on %d which it was given", c.Lineage.Current(), run.Timeline)
	}
	run.Restored, run.Reached = c.Lineage, c.Reached
	if run.Epoch == 0 {
		return e.rebuild(run, service)
	}
	return nil
}

// Schedule sets a service's scheduled switchover, or with none drops it.
type Schedule struct {
	Service    model.ServiceName `json:"service"`
	Switchover *model.Scheduled  `json:"switchover,omitempty"`
	// Why says why it is dropped.
	Why string `json:"why,omitempty"`
}

func (c Schedule) apply(e *edit) error {
	service, err := e.inAnyEpoch(c.Service)
	if err != nil || reflect.DeepEqual(service.Scheduled, c.Switchover) {
		return err
	}
	message := "the scheduled switchover is dropped: " + c.Why
	if next := c.Switchover; next != nil {
		message = fmt.Sprintf("a switchover to %s is scheduled for %s", cmp.Or(next.To, "another region"),
			next.At.UTC().Format(time.DateTime+" UTC"))
	}
	service.Scheduled = c.Switchover
	e.set(c.Service, service)
	e.record("schedule", c.Service, message)
	return nil
}
