package dashboard

import (
	"cmp"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// meter holds a run to the RTO, as the report does: a move by its outage and the
// TTL, and a drill by what its client saw.
type meter struct {
	Mark                        mark
	Total, Down, TTL, Objective model.Duration
	DownBar, TTLBar             stretch
	Limit                       percent
	// Client is set if the figure is a drill's own.
	Client bool
}

func measure(run summary.Run) *meter {
	if run.Recovery == nil || run.Recovery.Objective == 0 || (run.Drill != nil && run.Drill.Depth.OnScratch()) {
		return nil
	}
	m := meter{Objective: run.Recovery.Objective}
	switch outages := run.Recovery.Outages; {
	case run.Drill != nil && run.Drill.Found(run.Status) != nil:
		m.Down, m.Client = run.Drill.Measured.RTO, true
	case run.Drill != nil && run.Status != model.RunRunning:
		return nil
	case run.Drill != nil:
		m.Down = longest(outages).Length
	case len(outages) > 0:
		for _, outage := range outages {
			m.Down += outage.Length
		}
		m.TTL = run.Recovery.TTL
	case run.Status != model.RunRunning:
		return nil
	}
	switch m.Total = m.Down + m.TTL; {
	case m.Total > m.Objective:
		m.Mark = mark{bad, "over the RTO"}
	case run.Status == model.RunRunning:
		m.Mark = mark{busy, "within the RTO so far"}
	case run.Recovery.Down:
		m.Mark = mark{bad, "still down"}
	case run.Status != model.RunSucceeded:
		m.Mark = mark{idle, markOf(run.Status).Word}
	default:
		m.Mark = mark{good, "within the RTO"}
	}
	s := scale{to: max(m.Total, m.Objective).Std() * 21 / 20}
	m.DownBar, m.TTLBar, m.Limit = s.stretch(0, m.Down.Std()), s.stretch(m.Down.Std(), m.TTL.Std()), s.at(m.Objective.Std())
	return &m
}

func longest(spans []model.Span) model.Span {
	if len(spans) == 0 {
		return model.Span{}
	}
	return slices.MaxFunc(spans, func(a, b model.Span) int { return cmp.Compare(a.Length, b.Length) })
}

// timeline draws a run's steps from its start.
type timeline struct {
	Ticks []tick
	Lanes []lane
	// Deadline says when the RTO ends. Limit is where, or zero if that is outside the drawing.
	Deadline string
	Limit    percent
}

type lane struct {
	Name, Detail string
	Mark         mark
	Start, Took  model.Duration
	Attempts     int
	// Bar is nil for a step that has not begun.
	Bar *stretch
}

// deadline is when the outage must end for the meter to stay within the RTO.
func deadline(run summary.Run, m meter) (end time.Duration, words string) {
	outages := run.Recovery.Outages
	last := outages[len(outages)-1]
	end = (last.Start + m.Objective - m.TTL - (m.Down - last.Length)).Std()
	if run.Drill != nil {
		end = (longest(outages).Start + m.Objective).Std()
	}
	if words = "to meet the RTO"; m.TTL > 0 {
		words += " and leave " + length(m.TTL.Std()) + " for DNS caches"
	}
	if end <= 0 {
		return end, words + ", the outage had to end before the run began"
	}
	return end, words + ", the outage must end " + length(end) + " after the start of the run"
}

func layOut(run summary.Run) (t timeline) {
	var recovery summary.Recovery
	if run.Recovery != nil {
		recovery = *run.Recovery
	}
	s := scale{to: max(run.Duration.Std(), 100*time.Millisecond)}
	if run.Status == model.RunRunning {
		// A drawing that grows in steps lets the bars be seen to grow.
		s.to = s.to.Truncate(s.step()) + s.step()
	}
	add := func(l lane, start time.Duration) {
		l.Start, l.Bar = model.Duration(max(0, start)), new(s.stretch(start, l.Took.Std()))
		t.Lanes = append(t.Lanes, l)
	}
	for i, outage := range recovery.Outages {
		l := lane{Name: "outage", Mark: mark{caution, "ended"}, Took: outage.Length}
		if recovery.Down && i == len(recovery.Outages)-1 {
			l.Mark = mark{bad, "goes on"}
		}
		if outage.Start < 0 {
			l.Detail = "it began " + length(-outage.Start.Std()) + " before the run"
		}
		add(l, outage.Start.Std())
	}
	for _, step := range run.Steps {
		l := lane{Name: step.ID, Detail: step.Detail, Mark: markOf(step.Status), Took: step.Duration, Attempts: step.Attempts}
		if step.Started.IsZero() {
			t.Lanes = append(t.Lanes, l)
		} else {
			add(l, max(0, step.Started.Sub(run.Started)))
		}
	}
	if m := measure(run); m != nil && len(recovery.Outages) > 0 {
		var end time.Duration
		if end, t.Deadline = deadline(run, *m); end > 0 && end < s.to {
			t.Limit = s.at(end)
		}
	}
	t.Ticks = s.ticks()
	return t
}
