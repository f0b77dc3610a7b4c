package commands

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/runbooks"
)

func withPager() []Command {
	next := topology()
	next.Notifications = map[model.ChannelName]model.Channel{"pager": {Driver: model.ChannelCommand, On: []model.Topic{
		model.TopicBlocked, model.TopicDown, model.TopicApproval, model.TopicBackup,
	}}}
	return append(setUp(), SetTopology{IfVersion: 1, Topology: next})
}

// paged delivers the queue, and checks it.
func (s *story) paged(want ...string) {
	s.t.Helper()
	var got []string
	for _, notice := range s.Outbox.Queues["pager"] {
		got = append(got, fmt.Sprint(notice.Topic, map[bool]string{true: " resolved"}[notice.Resolved]))
		s.do(Delivered{Channel: "pager", ID: notice.ID})
	}
	if !slices.Equal(got, want) || len(s.Outbox.Queues["pager"]) > 0 {
		s.t.Fatalf("paged %q, want %q", got, want)
	}
}

func askingRun() []Command {
	start := startRun(1)
	start.Run.Runbook = start.Run.Runbook.Gated(runbooks.Step{ID: "ask", Kind: runbooks.Approval, Deadline: time.Hour})
	return []Command{start, RecordStep{1, "ask", runbooks.Progress{Status: runbooks.Running}}}
}

func TestApprovalPagesUntilSomebodyDecides(t *testing.T) {
	s := newStory(t, append(withPager(), askingRun()[0])...)
	s.refuses(Approve{Run: 1}, "waits for no approval")
	s.do(askingRun()[1], askingRun()[1])
	s.paged("approval")
	s.do(Approve{Run: 1, Reason: "it is real"}, Approve{Run: 1})
	s.paged("approval resolved")
	if got := s.Runs[0].Approvals["ask"]; got != "approved by server:s1: it is real" {
		t.Errorf("the approval is %q", got)
	}
}

func TestAbortedFailoverIsNotStartedAgainButAPersonCanTakeOver(t *testing.T) {
	s := newStory(t, append(withPager(), askingRun()...)...)
	s.refuses(startRun(1), "already")
	byHand := startRun(1)
	byHand.Run.Intent.Automatic = false
	(&story{t, s.State}).do(byHand)

	s.do(AbortRun{Run: 1}, AbortRun{Run: 1}, NoteState{"orders", "blocked", "declined"}, NoteState{"orders", "down", "worse"})
	if s.Service("orders").Declined != 1 || s.Runs[0].Status != model.RunAborted {
		t.Fatalf("got %+v", s.Service("orders"))
	}
	s.refuses(Revoke{1}, "has ended")
	s.do(NoteState{"orders", "protected", "it is back"})
	s.paged("approval", "approval resolved", "blocked", "down", "blocked resolved", "down resolved")
	if s.Service("orders").Declined != 0 {
		t.Error("a service that is well again stays declined")
	}
}

func TestAbortAfterThePromotionOnlyStopsTheRun(t *testing.T) {
	s := newStory(t, append(withPager(), startRun(1), Revoke{1}, fence(1, "s2", "s3", "db2"), promote(1, 1, db2), AbortRun{Run: 1})...)
	s.holds("db2", 2, 2)
	s.do(RetryRun{1}, EndRun{Run: 1, Status: model.RunSucceeded})
	s.paged("blocked", "blocked resolved")
	if records := s.Service("orders").History.Records; len(records) != 1 || !records[0].Succeeded() {
		t.Errorf("the history is %+v", records)
	}
}

func TestFullQueueKeepsItsPages(t *testing.T) {
	s := newStory(t, append(withPager(), startRun(1), NoteState{"orders", "down", "gone"})...)
	for i := range maxQueuedNotices + 10 {
		s.State, _ = Apply(s.State, s.Index+1, entryAt(s.Index+1, Notify{Run: 1, Step: runbooks.StepID(fmt.Sprint(i)), Message: "news"}))
	}
	if queue := s.Outbox.Queues["pager"]; len(queue) != maxQueuedNotices || queue[0].Topic != model.TopicDown {
		t.Errorf("the queue has %d, from %+v", len(queue), queue[0])
	}
}

func TestRunbookGetsAVersionForEachChange(t *testing.T) {
	s := newStory(t, setUp()...)
	for i, book := range []runbooks.Runbook{runbooks.Failover(), runbooks.Failover(), {}, runbooks.FailoverFromBackups()} {
		next := topology()
		if book.Name != "" {
			next.Runbooks = map[model.RunbookName]runbooks.Runbook{"own": book}
		}
		s.do(SetTopology{IfVersion: s.TopologyVersion, Topology: next})
		if got, known := s.Runbook("own"); known != (i != 2) || (known && got.Version != 1+i/3) {
			t.Errorf("after change %d it is at version %d", i, got.Version)
		}
	}
}

func TestColdNodeIsPromotedOnlyWithACopyAndAProof(t *testing.T) {
	start := startRun(1)
	start.Run.Cold, start.Run.Runbook = true, runbooks.FailoverFromBackups()
	s := newStory(t, append(setUp(), SetCold{"orders", 1, []model.MemberName{"db2", "db3"}}, start, Revoke{1})...)
	restored := Restored{Run: 1, Lineage: wal.Lineage{{Timeline: 1}, {Timeline: 2, LSN: 90}}}
	early := &story{t, s.State}
	early.do(restored)
	early.refuses(promote(1, 1, db2), "not fenced")
	s.do(fence(1, "s2", "s3", "db2"))
	s.refuses(promote(1, 1, db2), "has restored nothing")
	s.do(restored, promote(1, 1, db2))
	if got := s.Service("orders"); fmt.Sprint(got.Diverged, got.Abandoned, got.Cold, got.Restored) != "[db1] [] [db3] true" {
		t.Errorf("got %+v", got)
	}
}

func TestHistoryIsBoundedAndKeepsItsSumsForThirteenMonths(t *testing.T) {
	s, began := newStory(t, setUp()...).State, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	apply := func(at time.Time, command Command) { s, _ = Apply(s, s.Index+1, Entry{At: at, Command: command}) }
	apply(began, SetOutage{Service: "orders"})
	const days, perDay = 500, 4
	for i := range days * perDay {
		at := began.Add(time.Duration(i)*24*time.Hour/perDay + time.Hour)
		apply(at, SetOutage{Service: "orders", Since: at.Add(-time.Second)})
		apply(at.Add(time.Second), SetOutage{Service: "orders"})
	}
	h := s.Service("orders").History
	failures := len(h.Records)
	for _, day := range h.Days {
		failures += day.Failures
	}
	kept := h.Up.Sub(h.Since)
	if want := int(kept/(24*time.Hour)) * perDay; len(h.Records) > keptRecords || kept < 397*24*time.Hour ||
		failures < want-perDay || failures > want+perDay {
		t.Errorf("%d records and %d days have %d failures in %s", len(h.Records), len(h.Days), failures, kept)
	}
}

func TestUndoOfAnEarlierRunSparesWhatALaterOnePromotedWith(t *testing.T) {
	undoable := func(id runbooks.StepID) runbooks.Step {
		return runbooks.Step{ID: id, Kind: runbooks.Command, Deadline: 1, Undo: &runbooks.Step{Kind: runbooks.Command, Deadline: 1}}
	}
	first, second, begun := startRun(1), startRun(1), runbooks.Progress{Status: runbooks.Done, Started: time.Unix(1, 0).UTC()}
	first.Run.Runbook.Steps = append(first.Run.Runbook.Steps, undoable("shared"), undoable("own"))
	second.Run.Runbook.Steps = append(second.Run.Runbook.Steps, undoable("shared"))
	s := newStory(t, append(setUp(), first, RecordStep{1, "shared", begun}, RecordStep{1, "own", begun}, AbortRun{Run: 1},
		second, Revoke{2}, fence(1, "s2", "s3", "db2"), promote(2, 1, db2))...)
	if steps := s.Runs[0].Steps; steps["undo:shared"].Status != runbooks.Done || steps["undo:own"].Status != "" || !s.Runs[0].NeedsUndoing() {
		t.Errorf("got %+v", steps)
	}
}
