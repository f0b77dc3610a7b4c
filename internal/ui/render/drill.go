package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Drills writes one line for each drill.
func Drills(w io.Writer, drills []api.DrillStatus) {
	if len(drills) == 0 {
		fmt.Fprintln(w, "no drills yet; add them under drills in the topology file")
		return
	}
	rows := [][]string{{"DRILL", "SERVICE", "DEPTH", "NEXT", "LAST", "RESULT", "BY"}}
	for _, drill := range drills {
		next, last, result, by := "-", "never", "", ""
		if !drill.Next.IsZero() {
			next = Time(drill.Next)
		}
		if r := drill.Last; r != nil {
			last, result, by = Time(r.Started), fmt.Sprintf("run %d %s", r.ID, verdict(model.RunStatus(r.Status))), r.By
			if m := r.Drill.Found(model.RunStatus(r.Status)); m != nil {
				result += fmt.Sprintf(", RTO %s, RPO %s", Duration(m.RTO.Std()), Duration(m.RPO.Std()))
			}
			result += prefixed(": ", r.Drill.Rebuilt.Result())
		}
		if drill.Running != 0 {
			result, by = fmt.Sprintf("run %d is under way", drill.Running), ""
		}
		rows = append(rows, []string{string(drill.Name), string(drill.Service), string(drill.Depth), next, last, result, by})
	}
	Table(w, "", rows)
}

func verdict(status model.RunStatus) string {
	switch status {
	case model.RunSucceeded:
		return "passed"
	case model.RunAborted:
		return "failed (aborted)"
	default:
		return string(status)
	}
}

func drillOutcome(run summary.Run) string {
	drill := run.Drill
	text := Clean(fmt.Sprintf("drill %s %s after %s%s", drill.Name, verdict(run.Status), Duration(run.Duration.Std()),
		prefixed(": ", run.Error)))
	m := drill.Found(run.Status)
	if drill.Depth == model.Rehearsal {
		return text + "\n  it was a rehearsal, so it has measured no failover"
	} else if m == nil {
		return text + "\n  " + cmp.Or(Clean(drill.Rebuilt.Result()), "it has measured no failover")
	}
	var table strings.Builder
	rows := [][]string{
		{"", "MEASURED", "EXPECTED"},
		{"RTO", Duration(m.RTO.Std()), drill.Expect.RTO.String()},
		{"RPO", Duration(m.RPO.Std()), drill.Expect.RPO.String(), fmt.Sprintf("%d of %d writes lost", m.Lost, m.Writes)},
		{"error rate", fmt.Sprintf("%.1f%%", m.ErrorRate()), fmt.Sprintf("%v%%", drill.Expect.ErrorRate)},
	}
	if drill.Through != "" {
		rows = append(rows, []string{"longest pause", Duration(m.Pause.Std()), "", "through the proxy at " + string(drill.Through)})
	}
	Table(&table, "  ", rows)
	for _, outage := range m.Outages {
		fmt.Fprintf(&table, "  the client failed from +%.2fs for %s\n", outage.Start.Std().Seconds(), Duration(outage.Length.Std()))
	}
	return text + "\n" + strings.TrimSuffix(table.String(), "\n")
}

// Readiness writes each service's findings, the worst first, and its predicted RTO.
func Readiness(w io.Writer, services []summary.Readiness) {
	if len(services) == 0 {
		fmt.Fprintln(w, "no services yet")
	}
	for i, r := range services {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if r.State == model.Down || r.State == model.Blocked || r.State == model.FailingOver {
			headline(w, summary.ServiceStatus{Name: r.Service, State: r.State, Reason: r.Reason, Refusal: r.Refusal})
		}
		state := "is ready"
		if !r.Ready {
			state = "is NOT ready"
		}
		fmt.Fprintf(w, "%s %s to fail over from %s%s\n", Clean(string(r.Service)), state, Place(r.From), prefixed(" to ", Place(r.To)))
		Findings(w, r.Findings)
		var rows [][]string
		for _, part := range r.Parts {
			rows = append(rows, []string{part.Name, Duration(part.Length.Std()), part.Basis})
		}
		section(w, rows)
		fmt.Fprintf(w, "  predicted RTO: %s, an estimate; the objective is %s\n", Duration(r.Predicted.Std()), r.Objective)
	}
}

// Findings writes a table with the worst first, and what to do about each.
func Findings(w io.Writer, findings []summary.Finding) {
	var rows [][]string
	for _, level := range []summary.Level{summary.LevelFailure, summary.LevelWarning, summary.LevelOK} {
		for _, finding := range findings {
			if finding.Level != level {
				continue
			}
			if rows = append(rows, []string{string(level), finding.Check, finding.Message}); finding.Fix != "" {
				rows = append(rows, []string{"", "", "to fix: " + finding.Fix})
			}
		}
	}
	section(w, rows)
}
