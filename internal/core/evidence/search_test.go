package evidence

import (
	"fmt"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

func TestSearchTakesARunsNumberWhole(t *testing.T) {
	at := time.Date(2026, 3, 3, 13, 33, 0, 0, time.UTC)
	events := []model.Event{
		{Seq: 1, Time: at, Kind: "run", Run: 2, By: "operator:ana", Message: "run 2 is the drill Quarterly"},
		{Seq: 2, Time: at, Kind: "run", Run: 2, Message: "run 2 superseded after 3s: run 3 took over"},
		{Seq: 3, Time: at, Kind: "grant", Run: 3, Message: "db2 has epoch 2"},
		{Seq: 4, Time: at, Kind: "run", Run: 30, Message: "run 30 succeeded"},
	}
	for text, want := range map[string]string{
		"": "1234", "Run 3": "3", "run 3 epoch": "3", "quarterly ana": "1", "2026-03-03": "1234", ".*": "",
	} {
		search, err := NewSearch(text)
		got := ""
		for _, event := range events {
			if search.Finds(event) {
				got += fmt.Sprint(event.Seq)
			}
		}
		if err != nil || got != want {
			t.Errorf("%q: got %q and %v, want %q", text, got, err, want)
		}
	}
}

func TestDrillIsHeldToWhatItExpectedAndMeetsItOnlyByPassing(t *testing.T) {
	const second = model.Duration(time.Second)
	for want, c := range map[string]struct {
		status model.RunStatus
		rto    model.Duration
	}{
		"5s of 10s: true":     {model.RunSucceeded, 5 * second},
		"20s of 10s: false":   {model.RunFailed, 20 * second},
		"5s of 10s: <nil>":    {model.RunAborted, 5 * second},
		"<nil> of 10s: <nil>": {model.RunAborted, 0},
	} {
		entry := judge(model.Record{
			Kind: model.RecordDrill, Status: string(c.status), Objectives: model.Objectives{RTO: 60 * second},
			Drill: &model.DrillResult{
				Expect: model.Hypothesis{Objectives: model.Objectives{RTO: 10 * second}}, Measured: &model.Measured{RTO: c.rto},
			},
		}, nil)
		var met any
		if entry.Met != nil {
			met = *entry.Met
		}
		if got := fmt.Sprintf("%v of %v: %v", entry.RTO, entry.Objectives.RTO, met); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
