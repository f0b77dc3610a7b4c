package render

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// figure is one line of a service's summary.
type figure struct{ Name, Value string }

func figures(s summary.ServiceEvidence) []figure {
	if s.Availability == nil {
		return []figure{{"availability", "not measured: the service did not run in this period"}}
	}
	nines, means := "with no downtime", "none: there was no failure"
	if s.Nines != nil {
		nines = fmt.Sprintf("%.1f nines", math.Floor(10**s.Nines)/10)
	}
	if s.MTTR != nil {
		means = fmt.Sprintf("%s to repair (MTTR), %s to failure (MTTF)", optional(s.MTTR), optional(s.MTTF))
	}
	all := []figure{
		{"availability", fmt.Sprintf("%.4f%% over %s, %s; the objective is %v%%", math.Floor(1e4**s.Availability)/1e4,
			Duration(s.Observed.Std()), nines, s.Target)},
		{"downtime", fmt.Sprintf("%s, of which %s was planned", Duration(s.Down.Std()), Duration((s.Down - s.Failed).Std()))},
		{"error budget", fmt.Sprintf("%s left of %s (%.1f%%)", Duration(s.BudgetLeft.Std()), Duration(s.Budget.Std()),
			100*float64(s.BudgetLeft)/float64(max(1, s.Budget)))},
		{"mean times", means},
		{"counts", fmt.Sprintf("failures %d, failovers %d, switchovers %d, measured drills %d, "+
			"rehearsals %d, restore tests %d; unsuccessful %d",
			s.Failures, s.Failovers, s.Switchovers, s.Drills, s.Rehearsals, s.RestoreTests, s.Unsuccessful)},
	}
	if s.Summed {
		all = append(all, figure{"note", "the oldest entries are only in the figures, by whole days"})
	}
	return all
}

func heading(s summary.ServiceEvidence) string {
	return fmt.Sprintf("%s%s; RTO %s, RPO %s", s.Strategy, prefixed(", class ", s.Class), s.Objectives.RTO, s.Objectives.RPO)
}

// line is an entry in words.
type line struct{ When, What, Result, RTO, RPO, Objectives, Note string }

func describe(e summary.Entry) line {
	l := line{
		When: Time(e.Started), What: fmt.Sprintf("%s %d", e.Kind, e.ID), Result: e.Status,
		RTO: "-", RPO: "-", Objectives: "not measured", Note: Note(e),
	}
	if e.RTO != nil {
		l.RTO = fmt.Sprintf("%s of %s", optional(e.RTO), e.Objectives.RTO)
	}
	if e.RPO != nil {
		l.RPO = fmt.Sprintf("%s of %s", optional(e.RPO), e.Objectives.RPO)
	}
	if e.Met != nil {
		l.Objectives = map[bool]string{true: "met", false: "MISSED"}[*e.Met]
	}
	switch {
	case e.Kind == model.RecordOutage:
		l.What, l.Result, l.Objectives = "outage", lasted(e.Started, e.Ended), "-"
		if e.Planned {
			l.What = "planned outage"
		}
	case e.Drill != nil:
		l.What, l.Result = fmt.Sprintf("drill %d: %s (%s)", e.ID, e.Drill.Name, e.Drill.Depth), verdict(model.RunStatus(e.Status))
		if e.RTO != nil && e.Met == nil {
			l.Objectives = "-"
		}
	case e.Kind != model.RecordTest:
		if e.InDrill != 0 {
			l.What += fmt.Sprintf(", in drill %d", e.InDrill)
		}
		if e.RPO != nil && *e.RPO > 0 {
			l.RPO = "at most " + l.RPO
		}
	}
	return l
}

// Note says who started an entry and why, where it went, and what it lost.
func Note(e summary.Entry) string {
	var facts []string
	add := func(when bool, fact string) {
		if when {
			facts = append(facts, fact)
		}
	}
	moves := e.Drill == nil && e.To.Region != ""
	moved := e.Succeeded() || e.RPO != nil
	add(moves && moved, "to "+Place(e.To))
	add(moves && !moved, "towards "+Place(e.To))
	add(e.Target != "", "back to "+e.Target)
	add(len(e.Repositories) > 0, "from "+state.List(e.Repositories))
	add(e.By != "", "by "+e.By)
	note, why := strings.Join(facts, ", "), cmp.Or(e.Error, e.Reason)
	if note == "" {
		note = why
	} else if why != "asked for by "+e.By {
		note += prefixed(": ", why)
	}
	if e.Drill != nil && e.Drill.Measured != nil && e.Drill.Measured.Lost > 0 {
		note += fmt.Sprintf("; lost: %d of its client's %d writes", e.Drill.Measured.Lost, e.Drill.Measured.Writes)
	}
	return note + prefixed("; lost: ", LostCount(e.Lost, e.RPO)) + prefixed("; not protected: ", e.Unprotected.String())
}

func lasted(from, to time.Time) string {
	if to.IsZero() {
		return "goes on"
	}
	return "lasted " + Duration(to.Sub(from))
}

// Evidence writes a report as text.
func Evidence(w io.Writer, evidence summary.Evidence) {
	fmt.Fprintf(w, "cluster %s, from %s to %s\n", Clean(evidence.Cluster), Time(evidence.From), Time(evidence.To))
	for _, s := range evidence.Services {
		fmt.Fprintf(w, "\n%s\n", Clean(fmt.Sprintf("%s: %s", s.Name, heading(s))))
		var rows [][]string
		for _, f := range figures(s) {
			rows = append(rows, []string{f.Name, f.Value})
		}
		Table(w, "  ", rows)
		rows = [][]string{{"WHEN", "WHAT", "RESULT", "RTO", "RPO", "OBJECTIVES", "NOTE"}}
		for _, entry := range s.Entries {
			l := describe(entry)
			rows = append(rows, []string{l.When, l.What, l.Result, l.RTO, l.RPO, l.Objectives, l.Note})
		}
		section(w, rows)
		rows = [][]string{{"WHEN", "HOW LONG", "GAP IN THE ARCHIVE OR BACKUPS"}}
		for _, gap := range s.Gaps {
			rows = append(rows, []string{Time(gap.Started), lasted(gap.Started, gap.Ended), gap.Detail})
		}
		section(w, rows)
	}
	if len(evidence.Changes) > 0 {
		fmt.Fprintln(w, "\nchanges of the topology")
		var rows [][]string
		for _, change := range evidence.Changes {
			rows = append(rows, []string{Time(change.Time), change.By, change.Message})
		}
		Table(w, "  ", rows)
	}
}

// bar is a span of a timeline, placed in percent.
type bar struct {
	Name, Text  string
	Left, Width float64
	Failed      bool
}

func place(span model.Span, whole time.Duration) bar {
	percent := func(d model.Duration) float64 { return math.Round(1e4*float64(d)/float64(max(1, whole))) / 100 }
	left := min(max(0, percent(span.Start)), 99.5)
	return bar{span.Name, Duration(span.Length.Std()), left, min(max(0.5, percent(span.Length)), 100-left), span.Failed}
}

// timeline has an entry's steps, and the outages that a drill's client saw.
func timeline(e summary.Entry) (bars []bar) {
	for _, step := range e.Steps {
		bars = append(bars, place(step, e.Ended.Sub(e.Started)))
	}
	if e.Drill != nil && e.Drill.Measured != nil {
		for _, outage := range e.Drill.Measured.Outages {
			outage.Name = "client failing"
			bars = append(bars, place(outage, e.Ended.Sub(e.Started)))
		}
	}
	return bars
}

// outages places a service's in the part of the period that was observed.
func outages(evidence summary.Evidence, s summary.ServiceEvidence) (bars []bar) {
	for _, e := range s.Entries {
		if e.Kind == model.RecordOutage {
			span := model.Span{
				Name: Time(e.Started), Start: model.Duration(e.Started.Sub(evidence.From)),
				Length: model.Duration(cmp.Or(e.Ended, evidence.To).Sub(e.Started)), Failed: !e.Planned,
			}
			bars = append(bars, place(span, evidence.To.Sub(evidence.From)))
		}
	}
	return bars
}

//go:embed evidence.html
var evidenceHTML string

// EvidencePage writes a report as one HTML page that needs nothing else.
func EvidencePage(w io.Writer, evidence summary.Evidence) error {
	page, err := template.New("report").Funcs(template.FuncMap{
		"time": Time, "heading": heading, "figures": figures, "describe": describe,
		"timeline": timeline, "outages": outages, "lasted": lasted,
	}).Parse(evidenceHTML)
	if err != nil {
		return err
	}
	return page.Execute(w, evidence)
}
