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
	var rows facts
	switch drill := plan.Drill; {
	case drill != nil:
		say(w, "drill %s of %s (%s)", drill.Name, plan.Service, drill.Depth)
		rows.add(drill.Fault != "", "fault", "%s", drill.Fault)
		if drill.Depth == model.RebuildDrill {
			rows.add(true, "expect", "RTO %s and RPO %s, for a scratch copy on %s", drill.Expect.RTO, drill.Expect.RPO, Place(plan.To))
			break
		}
		rows.add(true, "runbook", "%s, from %s to %s", drill.Runbook, Place(plan.From), Place(plan.To))
		rows.add(drill.Through != "", "client", "through the proxy at %s", drill.Through)
		rows.add(drill.Depth != model.Rehearsal, "expect", "RTO %s, RPO %s, error rate %v%%",
			drill.Expect.RTO, drill.Expect.RPO, drill.Expect.ErrorRate)
		rows.add(drill.Risk != "", "DATA LOSS", "%s", drill.Risk)
	case plan.Service == "":
		say(w, "evacuation of %s", plan.From.Region)
		rows.add(len(plan.Moves) == 0, "moves", "none: no service is there")
		for _, move := range plan.Moves {
			rows.add(move.Error != "", string(move.Service), "cannot move: %s", move.Error)
			rows.add(move.Error == "", string(move.Service), "%s to %s%s", move.Runbook, Place(move.To), prefixed("; loss ", lossOf(move)))
			if move.Sessions != nil {
				rows.add(true, "", "%s", move.Sessions.Summary)
			}
		}
	case plan.From == plan.To:
		say(w, "%s of %s on %s", plan.Runbook, plan.Service, Place(plan.To))
	default:
		say(w, "%s of %s", cmp.Or(plan.Runbook, "failover"), plan.Service)
		rows.add(true, "from", "%s", Place(plan.From))
		rows.add(true, "to", "%s", Place(plan.To))
	}
	if r := plan.Replace; r != nil {
		rows.add(true, "target", "%s, on timeline %d", r.Target, r.Timeline)
		rows.add(true, "backup", "%s of %s in %s (%s), and %s of WAL",
			r.Backup, Time(r.Finished), r.Repository, Bytes(r.Bytes), Count(r.Segments, "segment"))
		rows.add(true, "drops", "%s", r.Drops)
	}
	rows.add(lossOf(plan) != "" && (plan.Drill == nil || plan.Drill.Risk == ""), "loss", "%s", lossOf(plan))
	if plan.Sessions != nil {
		rows.add(true, "sessions", "%s", plan.Sessions.Summary)
	}
	if plan.Expected != nil {
		rows.add(true, "time", "about %s, going by past runs: %d", Duration(plan.Expected.Std()), plan.PastRuns)
	} else {
		rows.add(full && plan.Drill == nil && len(plan.Steps) > 0, "time", "not known: no such run has succeeded yet")
	}
	Table(w, "  ", rows)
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
		return fmt.Sprintf("at most %s of writes%s",
			Duration(plan.LossBound.Std()), prefixed("; not protected: ", plan.Unprotected.String()))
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
			usedBy := strings.Trim(fmt.Sprint(info.UsedBy), "[]")
			rows = append(rows, []string{book.Name, version, applied, fmt.Sprint(len(book.Steps)), usedBy})
		}
	}
	Table(w, "", rows)
}

// OwnershipPlan writes what an adoption or a release changes, node by node.
func OwnershipPlan(w io.Writer, verb string, plan summary.OwnershipPlan) {
	say(w, "%s %s: the database %s, with %s as its primary", verb, plan.Service, plan.SystemID, plan.Primary)
	var rows [][]string
	for at, change := range plan.Changes {
		rows = append(rows, []string{string(change.Kind), change.What})
		if at+1 == len(plan.Changes) || plan.Changes[at+1].Node != change.Node {
			fmt.Fprintf(w, "%s:\n", Clean(cmp.Or(string(change.Node), "the database")))
			Table(w, "  ", rows)
			rows = nil
		}
	}
}
