package dashboard

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/render"
)

const (
	// A plot has the latest maxPoints entries, and writes the values of up to maxLabels.
	maxPoints = 40
	maxLabels = 7
)

// plot draws one figure of each entry, oldest first, against the objective of its time.
type plot struct {
	Title, Summary string
	Objective      model.Duration
	Ticks          []tick
	Points         []point
	First, Last    string
	// Labelled is set if there is room for each point's value.
	Labelled bool
}

type point struct {
	// Left and Right bound its share of the objective's line.
	X, Left, Right, Y, Limit percent
	Mark                     mark
	Value, Title             string
}

// figure picks a measurement, nil if there is none, and its objective.
type figure func(summary.Entry) (*model.Duration, model.Duration)

func rto(e summary.Entry) (*model.Duration, model.Duration) { return e.RTO, e.Objectives.RTO }
func rpo(e summary.Entry) (*model.Duration, model.Duration) { return e.RPO, e.Objectives.RPO }

// history is the entries of one kind, newest first, with their plots.
type history struct {
	Entries []summary.Entry
	Plots   []plot
}

func historyOf(evidence summary.ServiceEvidence, wanted func(summary.Entry) bool) (h history) {
	var measured []summary.Entry
	for _, e := range evidence.Entries {
		if !wanted(e) {
			continue
		}
		if h.Entries = append(h.Entries, e); e.RTO != nil || (!e.Succeeded() && (e.Drill == nil || !e.Drill.Depth.OnScratch())) {
			measured = append(measured, e)
		}
	}
	if measured = measured[max(0, len(measured)-maxPoints):]; len(measured) > 0 {
		h.Plots = []plot{draw("Recovery time (RTO)", measured, rto), draw("Recovery point (RPO)", measured, rpo)}
	}
	slices.Reverse(h.Entries)
	h.Entries = h.Entries[:min(maxPoints, len(h.Entries))]
	return h
}

func draw(title string, entries []summary.Entry, of figure) plot {
	const layout = "2 Jan 2006 15:04"
	p := plot{Title: title, Labelled: len(entries) <= maxLabels, First: entries[0].Started.UTC().Format(layout)}
	if len(entries) > 1 {
		p.Last = entries[len(entries)-1].Started.UTC().Format(layout)
	}
	s := scale{to: time.Second}
	for _, e := range entries {
		value, objective := of(e)
		if s.to = max(s.to, objective.Std()*6/5); value != nil {
			s.to = max(s.to, value.Std()*6/5)
		}
	}
	width, within := 100/percent(len(entries)), 0
	for i, e := range entries {
		value, objective := of(e)
		if objective > 0 || value != nil {
			// A test that failed before it began has no objective of its own.
			p.Objective = objective
		}
		left := width * percent(i)
		at := point{
			X: left + width/2, Left: left, Right: left + width, Y: 100, Limit: 100 - s.at(p.Objective.Std()), Mark: mark{bad, "failed"},
			Value: "failed",
		}
		if value != nil {
			at.Y, at.Value = 100-s.at(value.Std()), length(value.Std())
		}
		switch {
		case !e.Succeeded():
		case value == nil:
			at.Mark, at.Value = mark{idle, "not measured"}, "unknown"
		case *value > objective:
			at.Mark = mark{caution, "over the objective"}
		default:
			at.Mark = mark{good, "within the objective"}
			within++
		}
		at.Title = fmt.Sprintf("%s %d, %s: %s, %s", e.Kind, e.ID, render.Time(e.Started), at.Value, at.Mark.Word)
		p.Points = append(p.Points, at)
	}
	for _, t := range s.ticks() {
		p.Ticks = append(p.Ticks, tick{100 - t.At, t.Label})
	}
	p.Summary = fmt.Sprintf("%d of %d passed within the objective", within, len(entries))
	return p
}

// entryMark says how an entry stood up to its objectives.
func entryMark(e summary.Entry) mark {
	switch {
	case !e.Succeeded():
		return markOf(e.Status)
	case e.Met == nil:
		return mark{good, "passed"}
	case *e.Met:
		return mark{good, "met"}
	}
	return mark{caution, "missed"}
}
