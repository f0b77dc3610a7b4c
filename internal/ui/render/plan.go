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

// Plan writes what a run would do. In full, it has the steps and the safety rules' answers too.
func Plan(w io.Writer, plan summary.Run, full bool) {
	var facts [][]string
	fact := func(when bool, name, format string, args ...any) {
		if when {
			facts = append(facts, []string{name, fmt.Sprintf(format, args...)})
		}
	}
	switch drill := plan.Drill; {
	case drill != nil:
		fmt.Fprintln(w, Clean(fmt.Sprintf("drill %s of %s (%s)", drill.Name, plan.Service, drill.Depth)))
		fact(drill.Fault != "", "fault", "%s", drill.Fault)
		if drill.Depth == model.RebuildDrill {
			fact(true, "expect", "RTO %s and RPO %s, for a scratch copy on %s", drill.Expect.RTO, drill.Expect.RPO, Place(plan.To))
			break
		}
		fact(true, "runbook", "%s, from %s to %s", drill.Runbook, Place(plan.From), Place(plan.To))
		fact(drill.Depth != model.Rehearsal, "expect", "RTO %s, RPO %s, error rate %v%%",
			drill.Expect.RTO, drill.Expect.RPO, drill.Expect.ErrorRate)
		fact(drill.Risk != "", "DATA LOSS", "%s", drill.Risk)
	case plan.Service == "":
		fmt.Fprintln(w, Clean(fmt.Sprintf("evacuation of %s", plan.From.Region)))
		fact(len(plan.Moves) == 0, "moves", "none: no service is there")
		for _, move := range plan.Moves {
			fact(move.Error != "", string(move.Service), "cannot move: %s", move.Error)
			fact(move.Error == "", string(move.Service), "%s to %s%s", move.Runbook, Place(move.To), prefixed("; loss ", lossOf(move)))
		}
	case plan.From == plan.To:
		fmt.Fprintln(w, Clean(fmt.Sprintf("%s of %s on %s", plan.Runbook, plan.Service, Place(plan.To))))
	default:
		fmt.Fprintln(w, Clean(fmt.Sprintf("%s of %s", cmp.Or(plan.Runbook, "failover"), plan.Service)))
		fact(true, "from", "%s", Place(plan.From))
		fact(true, "to", "%s", Place(plan.To))
	}
	if r := plan.Replace; r != nil {
		fact(true, "target", "%s, on timeline %d", r.Target, r.Timeline)
		fact(true, "backup", "%s of %s in %s (%s), and %s of WAL",
			r.Backup, Time(r.Finished), r.Repository, Bytes(r.Bytes), Count(r.Segments, "segment"))
		fact(true, "drops", "%s", r.Drops)
	}
	fact(lossOf(plan) != "" && (plan.Drill == nil || plan.Drill.Risk == ""), "loss", "%s", lossOf(plan))
	if plan.Expected != nil {
		fact(true, "time", "about %s, going by past runs: %d", Duration(plan.Expected.Std()), plan.PastRuns)
	} else {
		fact(full && plan.Drill == nil && len(plan.Steps) > 0, "time", "not known: no such run has succeeded yet")
	}
	Table(w, "  ", facts)
	for _, warning := range plan.Warnings {
		fmt.Fprintln(w, "  warning:", Clean(warning))
	}
	if !full {
		return
	}
	steps := [][]string{{"STEP", "AFTER", "EXPECTED"}}
	for _, step := range plan.Steps {
		steps = append(steps, []string{step.ID, cmp.Or(strings.Join(step.Needs, ", "), "-"), optional(step.Expected)})
	}
	section(w, steps)
	answers(w, plan.Answers)
	for _, move := range plan.Moves {
		fmt.Fprintln(w)
		Plan(w, move, true)
	}
}

func lossOf(plan summary.Run) string {
	switch {
	case plan.LossBound != nil && *plan.LossBound > 0:
		return fmt.Sprintf("at most %s of writes%s", Duration(plan.LossBound.Std()), prefixed("; not protected: ", plan.Unprotected.String()))
	case plan.LossBound != nil && plan.Unprotected.IsZero():
		return "none"
	}
	return plan.Unprotected.String()
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func optional(d *model.Duration) string {
	if d == nil {
		return "-"
	}
	return Duration(d.Std())
}

func answers(w io.Writer, all []model.Answer) {
	rows := [][]string{{"SAFETY RULE", "ANSWER", "WHY"}}
	for _, answer := range all {
		rows = append(rows, []string{answer.Rule, string(answer.Verdict), answer.Reason})
	}
	section(w, rows)
}

// Runbooks writes one line for each runbook.
func Runbooks(w io.Writer, books []api.RunbookInfo) {
	rows := [][]string{{"RUNBOOK", "VERSION", "APPLIED", "STEPS", "USED BY"}}
	for _, info := range books {
		for _, book := range info.Versions[max(0, len(info.Versions)-1):] {
			version, applied := "built in", "-"
			if book.Version > 0 {
				version, applied = fmt.Sprint(book.Version), Time(book.Applied)
			}
			rows = append(rows, []string{book.Name, version, applied, fmt.Sprint(len(book.Steps)), strings.Trim(fmt.Sprint(info.UsedBy), "[]")})
		}
	}
	Table(w, "", rows)
}
