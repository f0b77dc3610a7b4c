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

// percent is a place or a size in a drawing. Drawings have no fixed width, so that their text keeps its size on a phone.
type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

// scale lays times from zero along a drawing.
type scale struct{ to time.Duration }

func (s scale) at(d time.Duration) percent {
	return percent(min(100, max(0, 100*float64(d)/float64(max(1, s.to)))))
}

type stretch struct{ X, Width percent }

// stretch is never too thin to see.
func (s scale) stretch(start, length time.Duration) stretch {
	const thinnest = 0.6
	x := min(s.at(start), 100-thinnest)
	return stretch{x, max(thinnest, s.at(start+length)-x)}
}

type tick struct {
	At    percent
	Label string
}

// step is a round time of which the scale holds at most four.
func (s scale) step() time.Duration {
	const ms, day = time.Millisecond, 24 * time.Hour
	for _, step := range []time.Duration{
		10 * ms, 50 * ms, 100 * ms, 250 * ms, 500 * ms, time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second,
		20 * time.Second, 30 * time.Second,
		time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour,
		6 * time.Hour, 12 * time.Hour,
	} {
		if s.to <= 4*step {
			return step
		}
	}
	return (s.to).Truncate(4*day)/4 + day
}

func (s scale) ticks() (ticks []tick) {
	for d := time.Duration(0); d <= s.to; d += s.step() {
		ticks = append(ticks, tick{s.at(d), length(d)})
	}
	return ticks
}
