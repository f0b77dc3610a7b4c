package proxies

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

func sessions(n int) string {
	if n == 1 {
		return "1 session"
	}
	return fmt.Sprintf("%d sessions", n)
}

func extend(line, more string) string { return strings.TrimPrefix(line+"; "+more, "; ") }

func describeTally(tally api.SessionTally) string {
	ended := 0
	for _, n := range tally.Ended {
		ended += n
	}
	text := fmt.Sprintf("%s held, %d carried, %d ended%s", sessions(tally.Held), tally.Carried, ended, describeReasons(tally.Ended))
	if tally.Pending > 0 {
		text += fmt.Sprintf(", %d not yet settled", tally.Pending)
	}
	return text
}

func describePlan(plan summary.SessionPlan) string {
	text := fmt.Sprintf("%s would be carried, %d would end%s", sessions(plan.Carried), plan.Ended, describeReasons(plan.Reasons))
	if plan.InTransaction > 0 {
		text += ", " + counted(plan.InTransaction, "is in a transaction")
	}
	if plan.Unknown > 0 {
		text += fmt.Sprintf(", %d could not be examined", plan.Unknown)
	}
	return text
}

// describeReasons gives the commonest first, in brackets after a space, or nothing.
func describeReasons(reasons map[string]int) string {
	if len(reasons) == 0 {
		return ""
	}
	order := slices.SortedFunc(maps.Keys(reasons), func(a, b string) int { return cmp.Or(reasons[b]-reasons[a], cmp.Compare(a, b)) })
	for i, reason := range order {
		order[i] = counted(reasons[reason], reason)
	}
	return " (" + strings.Join(order, ", ") + ")"
}

var irregularPlurals = map[string]string{"has": "have", "is": "are", "was": "were", "does": "do"}

// counted puts a number in the place of the "it" that some words follow, and makes their verb agree.
func counted(n int, words string) string {
	if verb, rest, _ := strings.Cut(words, " "); n != 1 {
		words = strings.TrimSpace(cmp.Or(irregularPlurals[verb], strings.TrimSuffix(verb, "s")) + " " + rest)
	}
	return fmt.Sprintf("%d %s", n, words)
}

// someOf names the first few of a list that may have hundreds.
func someOf(names []string) string {
	const few = 3
	if len(names) <= few {
		return state.List(names)
	}
	return fmt.Sprintf("%s and %d more", state.List(names[:few]), len(names)-few)
}
