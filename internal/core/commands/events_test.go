package commands

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
)

func TestWhatPeopleDidOutlastsAFloodOfEventsForAYear(t *testing.T) {
	s, now := newStory(t, setUp()...).State, entryAt(100, nil).At
	apply := func(by string, command Command) {
		var err error
		if s, err = Apply(s, s.Index+1, Entry{now, by, command}); err != nil {
			t.Fatal(err)
		}
	}
	flap := func() {
		for i := range keptEvents + 1 {
			apply("", NoteState{"orders", fmt.Sprint(i), "a probe flaps"})
		}
	}
	kept := func() bool {
		return slices.ContainsFunc(slices.Collect(s.AllEvents()), func(e *model.Event) bool { return e.By == "operator:ana" })
	}
	apply("operator:ana", Pause{"orders", true, "repairs"})
	now = now.AddDate(1, 0, 0)
	if flap(); !kept() || len(s.OlderEvents) != 2 || len(s.Events) != keptEvents {
		t.Errorf("after a year, kept is %t, with %d older events and %d others", kept(), len(s.OlderEvents), len(s.Events))
	}
	now = now.AddDate(0, 2, 0)
	apply("operator:rui", Pause{"orders", false, ""})
	if flap(); kept() || len(s.OlderEvents) != 1 {
		t.Errorf("after 14 months, kept is %t, with %d older events", kept(), len(s.OlderEvents))
	}
}

func TestLossIsCountedOnTheRunThatLeftIt(t *testing.T) {
	s := newStory(t, everyCommand()...)
	fork := wal.Position{Timeline: 1, LSN: 100}
	s.do(RecordLoss{"orders", model.LossSummary{Node: "db1", Fork: fork, Transactions: 17}},
		RecordLoss{"orders", model.LossSummary{Node: "db3", Fork: fork, Transactions: 5}})
	records := s.Service("orders").History.Records
	if got := fmt.Sprint(s.Runs[0].Describe(time.Time{}).Lost, records[len(records)-1].Lost, s.Events[len(s.Events)-1].Run); got != "17 17 1" {
		t.Errorf("the run, its record and the event's run are %s", got)
	}
}

func TestRunThatIsRolledBackHasLostNothingAndIsRecordedSo(t *testing.T) {
	start := startRun(1)
	start.Run.LossBound = new(model.Duration(5 * time.Second))
	s := newStory(t, append(setUp(), start, Revoke{1}, fence(1, "s2", "s3", "db2"), EndRun{1, model.RunFailed, "no"},
		Grant{Service: "orders", Epoch: 1, To: db1})...)
	run, record := s.Runs[0].Describe(time.Time{}), s.Service("orders").History.Records[0]
	if run.LossBound != nil || run.Status != model.RunRolledBack || record.Status != string(run.Status) {
		t.Errorf("the run is %+v, and its record %+v", run, record)
	}
}

func TestAlertsOfBackupsAreRememberedAsGaps(t *testing.T) {
	stalled := state.Alert{Key: "WAL does not reach main", Message: "WAL does not reach main: read-only", Topic: model.TopicBackup}
	s := newStory(t, append(setUp(), SetAlerts{Service: "orders", Alerts: []state.Alert{stalled, {Key: "a slot"}}}, SetAlerts{Service: "orders"},
		SetAlerts{Service: "orders", Alerts: []state.Alert{stalled}})...)
	gaps := s.Service("orders").History.Gaps
	if len(gaps) != 2 || gaps[0].Ended.Sub(gaps[0].Started) != time.Second || !gaps[1].Ended.IsZero() || gaps[1].Detail != stalled.Message {
		t.Errorf("got %+v", gaps)
	}
}
