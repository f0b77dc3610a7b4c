package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Runs writes one line for each run.
func Runs(w io.Writer, runs []summary.Run) {
	rows := [][]string{{"RUN", "SERVICE", "RUNBOOK", "STATUS", "FROM", "TO", "STARTED", "TOOK", "BY"}}
	for _, run := range runs {
		status := string(run.Status)
		if run.Waiting {
			status = "waiting for approval"
		} else if run.Lost > 0 {
			status += ", " + Count(run.Lost, "transaction") + " lost"
		}
		rows = append(rows, []string{
			fmt.Sprint(run.ID), cmp.Or(string(run.Service), "-"), runbookOf(run), status,
			Place(run.From), cmp.Or(Place(run.To), "-"), Time(run.Started), Duration(run.Duration.Std()), run.By,
		})
	}
	Table(w, "", rows)
}

// Run writes a run with the timeline of its steps.
func Run(w io.Writer, run summary.Run) {
	fmt.Fprintln(w, Title(run))
	fmt.Fprintf(w, "  started %s by %s\n", Time(run.Started), Clean(run.By))
	if run.Reason != "" {
		fmt.Fprintln(w, "  reason:", Clean(run.Reason))
	}
	rows := [][]string{{"STEP", "STATUS", "START", "TOOK", "ATTEMPTS", "DETAIL"}}
	for _, step := range run.Steps {
		row := []string{step.ID, step.Status}
		if !step.Started.IsZero() {
			row = append(row, offset(run, step.Started), Duration(step.Duration.Std()), strconv.Itoa(step.Attempts), step.Detail)
		}
		rows = append(rows, row)
	}
	fmt.Fprintln(w)
	Table(w, "  ", rows)
	fmt.Fprintf(w, "\n%s\n", Outcome(run))
}

func runbookOf(run summary.Run) string {
	switch {
	case run.Drill != nil:
		return fmt.Sprintf("drill %s (%s)", run.Drill.Name, run.Drill.Depth)
	case run.RunbookVersion > 0:
		return fmt.Sprintf("%s (version %d)", run.Runbook, run.RunbookVersion)
	}
	return run.Runbook
}

// Title says what a run does.
func Title(run summary.Run) string {
	if run.Runbook = runbookOf(run); run.Service == "" {
		return Clean(fmt.Sprintf("run %d: %s of %s", run.ID, run.Runbook, run.From.Region))
	} else if run.From == run.To {
		return Clean(fmt.Sprintf("run %d: %s of %s on %s", run.ID, run.Runbook, run.Service, Place(run.To)))
	}
	return Clean(fmt.Sprintf("run %d: %s of %s from %s to %s", run.ID, run.Runbook, run.Service, Place(run.From), Place(run.To)))
}

// LostCount says how many transactions a move with a bound has left behind.
// With a bound of zero, no client was told that they had committed.
func LostCount(count int, bound *model.Duration) string {
	switch {
	case count == 0:
		return ""
	case bound != nil && *bound == 0:
		return Count(count, "transaction") + " that had not been acknowledged"
	}
	return Count(count, "transaction")
}

// Outcome says how a run ended, and what to do if that is not well.
func Outcome(run summary.Run) string {
	if run.Lost > 0 {
		return fmt.Sprintf("%s\n  lost: %s; see: drctl lost %s",
			ending(run), LostCount(run.Lost, run.LossBound), Clean(string(run.Service)))
	}
	return ending(run)
}

func ending(run summary.Run) string {
	took, why := Duration(run.Duration.Std()), prefixed(": ", Clean(run.Error))
	switch {
	case run.Waiting:
		return fmt.Sprintf("run %d waits for an approval\n  to go ahead: drctl run approve %[1]d\n  to give it up: drctl run abort %[1]d",
			run.ID)
	case run.Drill != nil && run.Status != model.RunRunning:
		return drillOutcome(run)
	case run.Service == "" && run.Status == model.RunSucceeded:
		return fmt.Sprintf("run %d succeeded in %s: no service is left in %s", run.ID, took, Place(run.From))
	}
	switch run.Status {
	case model.RunAborted:
		return fmt.Sprintf("run %d was given up after %s%s", run.ID, took, why)
	case model.RunSucceeded:
		text := fmt.Sprintf("run %d succeeded in %s: %s is on %s", run.ID, took, Clean(string(run.Service)), Place(run.To))
		if run.LossBound != nil && *run.LossBound == 0 && run.Unprotected.IsZero() {
			text += "; no acknowledged commit was lost"
		} else if run.LossBound != nil && *run.LossBound > 0 {
			text += "; at most " + Duration(run.LossBound.Std()) + " of writes were lost"
		}
		return text + prefixed("\n  not protected: ", Clean(run.Unprotected.String()))
	case model.RunFailed:
		return fmt.Sprintf("run %d failed after %s%s\n  to go on from the failed step: drctl run retry %d", run.ID, took, why, run.ID)
	case model.RunRolledBack:
		return fmt.Sprintf("run %d was rolled back after %s%s\n  %s stays on %s",
			run.ID, took, why, Clean(string(run.Service)), Place(run.From))
	case model.RunSuperseded:
		return fmt.Sprintf("run %d was superseded after %s%s\n  to see by what: drctl run list %s",
			run.ID, took, why, Clean(string(run.Service)))
	default:
		return fmt.Sprintf("run %d is %s", run.ID, Clean(string(run.Status)))
	}
}

func offset(run summary.Run, at time.Time) string {
	return fmt.Sprintf("+%.2fs", max(at.Sub(run.Started), 0).Seconds())
}

// Progress writes a run's steps as they change. Its zero value is ready to follow one run.
type Progress struct {
	shown   map[string]stepState
	waiting bool
}

type stepState struct {
	status, detail string
	attempts       int
}

// Update writes a line for each step that has changed since the last call.
func (p *Progress) Update(w io.Writer, run summary.Run) {
	if p.shown == nil {
		p.shown = map[string]stepState{}
	}
	var changed []summary.Step
	width := 0
	for _, step := range run.Steps {
		width = max(width, len(step.ID))
		if now := (stepState{step.Status, step.Detail, step.Attempts}); !step.Started.IsZero() && p.shown[step.ID] != now {
			p.shown[step.ID] = now
			changed = append(changed, step)
		}
	}
	slices.SortStableFunc(changed, func(a, b summary.Step) int { return lastChange(a).Compare(lastChange(b)) })
	for _, step := range changed {
		line := fmt.Sprintf("%9s  %-*s  %s", offset(run, lastChange(step)), width, Clean(step.ID), Paint(w, Clean(step.Status)))
		if !step.Ended.IsZero() {
			line += " in " + Duration(step.Duration.Std())
		}
		if step.Attempts > 1 {
			line += fmt.Sprintf(" (attempt %d)", step.Attempts)
		}
		fmt.Fprintln(w, strings.TrimSuffix(line+": "+Clean(step.Detail), ": "))
	}
	if run.Waiting && !p.waiting {
		fmt.Fprintln(w, Outcome(run))
	}
	p.waiting = run.Waiting
}

func lastChange(step summary.Step) time.Time { return cmp.Or(step.Ended, step.Started) }
