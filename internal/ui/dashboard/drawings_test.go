package dashboard

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

func TestRunIsHeldToTheRTOFromTheStartOfItsOutage(t *testing.T) {
	run := summary.Run{
		Status: model.RunSucceeded, Started: noon, Duration: 10 * second,
		Steps:    []summary.Step{{ID: "promote", Started: noon.Add(2 * time.Second), Duration: 5 * second}, {ID: "verify"}},
		Recovery: &summary.Recovery{Objective: 15 * second, TTL: 3 * second, Outages: []model.Span{{Start: -6 * second, Length: 13 * second}}},
	}
	if m := measure(run); m.Total != 16*second || m.Mark.Word != "over the RTO" {
		t.Errorf("got %+v", m)
	}
	drawn := layOut(run)
	if got, want := fmt.Sprint(drawn.Lanes[0].Bar, drawn.Lanes[1].Bar, drawn.Lanes[2].Bar == nil, drawn.Limit),
		"&{0.00% 70.00%} &{20.00% 50.00%} true 60.00%"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnlyARunThatSucceededIsWithinTheRTO(t *testing.T) {
	recovery := &summary.Recovery{Objective: 15 * second}
	aborted := summary.Run{Status: model.RunAborted, Recovery: recovery, Drill: &model.DrillResult{Depth: model.GameDay}}
	for _, measured := range []*model.Measured{nil, {Writes: 3}} {
		if aborted.Drill.Measured = measured; measure(aborted) != nil {
			t.Errorf("a drill that met no outage has %+v", measure(aborted))
		}
	}
	if aborted.Drill.Measured.RTO = second; measure(aborted).Mark != (mark{idle, "aborted"}) {
		t.Errorf("a drill that was cut short has %+v", measure(aborted))
	}
}

func TestPlotHoldsEachEntryToTheObjectiveOfItsTime(t *testing.T) {
	test := func(status model.RunStatus, took *model.Duration, objective model.Duration) summary.Entry {
		return summary.Entry{Record: model.Record{Status: string(status), RTO: took, Objectives: model.Objectives{RTO: objective}}}
	}
	p := draw("", []summary.Entry{test(model.RunSucceeded, new(50*second), 100*second), test(model.RunSucceeded, new(50*second), 30*second),
		test(model.RunFailed, nil, 0)}, rto)
	var got []string
	for _, at := range p.Points {
		got = append(got, fmt.Sprint(at.Mark.Word, " ", at.Y, at.Limit))
	}
	if want := "within the objective 58.33% 16.67%; over the objective 58.33% 75.00%; failed 100.00% 75.00%"; strings.Join(got, "; ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestLengthsAreShort(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0 s", 248600 * time.Microsecond: "249 ms", 5260 * time.Millisecond: "5.3 s", time.Minute: "1 min",
		90 * time.Second: "1 min 30 s", 840 * time.Hour: "35 days",
	} {
		if got := strings.ReplaceAll(length(d), "\u00a0", " "); got != want {
			t.Errorf("%s: got %q, want %q", d, got, want)
		}
	}
}

func TestOnlyAFixThatEndsInACommandGetsOne(t *testing.T) {
	for text, want := range map[string]string{
		"drctl resume": "drctl resume", "mend the cause, and: drctl drill run quarterly": "drctl drill run quarterly",
		"mend that; drctl iam-policy prints what AWS must allow": "", "be ready to run drctl failover --assume-fenced": "",
	} {
		if got := fix(summary.Finding{Fix: text}).Line; got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
