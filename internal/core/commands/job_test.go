package commands

import (
	"fmt"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

var backedUp = model.JobOutcome{Backups: []model.BackupTaken{{Repository: "main", ID: "first"}}}

func startBackup(token string) StartJob {
	request := model.JobRequest{Kind: model.JobBackup, Repositories: []model.RepositoryName{"main"}, Token: token}
	return StartJob{Job: model.Job{Service: "orders", Node: "db2", JobRequest: request}}
}

func dueAt(due time.Time) StartJob {
	command := startBackup("")
	command.Due = due
	return command
}

func TestScheduleFiresOnceForEveryTimeThatHasPassed(t *testing.T) {
	s := newStory(t, setUp()...)
	since := s.Service("orders").Backups.Since
	s.refuses(dueAt(since), "already fired")
	s.do(dueAt(since.Add(time.Second)))
	// A deposed leader's proposal, and a time that passed while nothing ran.
	s.refuses(dueAt(since.Add(time.Second)), "already fired")
	s.refuses(dueAt(since.Add(2*time.Second)), "already fired")
	// A leader whose clock is ahead does not let the next one fire again.
	s.do(dueAt(since.Add(time.Hour)))
	s.refuses(dueAt(since.Add(time.Hour)), "already fired")
	if len(s.Jobs) != 2 {
		t.Errorf("got %d jobs, want 2", len(s.Jobs))
	}
}

func TestRequestSentTwiceStartsOneJobAndTheQueueIsBounded(t *testing.T) {
	s := newStory(t, setUp()...)
	for i := range maxQueued {
		s.do(startBackup(fmt.Sprint(i)), startBackup(fmt.Sprint(i)))
	}
	s.refuses(startBackup("one more"), "under way")
	if len(s.Jobs) != maxQueued {
		t.Errorf("got %d jobs, want %d", len(s.Jobs), maxQueued)
	}
}

func TestHistoryOfJobsIsBoundedAndNumbersAreNotReused(t *testing.T) {
	s := newStory(t, setUp()...)
	for i := range model.JobID(keptJobs + 5) {
		s.do(startBackup(""), EndJob{Job: i + 1, Outcome: backedUp})
	}
	last := s.Jobs[len(s.Jobs)-1]
	if len(s.Jobs) != keptJobs || last.ID != keptJobs+5 || !s.Service("orders").Backups.Latest["main"].Equal(last.Started) {
		t.Errorf("got %d jobs, the last %+v, and %+v", len(s.Jobs), last, s.Service("orders").Backups)
	}
	s.refuses(EndJob{Job: last.ID, Cancelled: true}, "has ended: succeeded")
}

func TestAlertIsOneEventWhenItBeginsAndOneWhenItEnds(t *testing.T) {
	s := newStory(t, setUp()...)
	before := len(s.Events)
	s.do(SetAlerts{Service: "orders", Alerts: []state.Alert{{Key: "late", Message: "late: 1h"}}},
		SetAlerts{Service: "orders", Alerts: []state.Alert{{Key: "late", Message: "late: 2h"}}}, SetAlerts{Service: "orders", Alerts: nil})
	if events := s.Events[before:]; len(events) != 2 || events[0].Message != "late: 1h" || events[1].Kind != "alert-ended" {
		t.Errorf("got %+v", events)
	}
}
