package policy

import (
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// goAhead adds the command that repeats the intent and sets one more rule aside. If only a failover
// could set the rule aside, and something else was asked for, the refusal has no command.
func (r *refusal) goAhead(v View, intent state.Intent, override string) *model.Refusal {
	if r.Command = Command(string(v.Name), intent, override); r.Command == "" {
		r.because("to give that up and fail over: %s", Command(string(v.Name), state.Intent{To: intent.To}, override))
	}
	return r.final()
}

// SameRunbook has a refusal's command use the runbook that a person chose for a run.
func (v View) SameRunbook(run state.Run, refusal *model.Refusal) *model.Refusal {
	own, _ := v.Runbook(run.Intent, "")
	if refusal != nil && refusal.Command != "" && !run.Intent.Automatic && run.Runbook.Name != own.Name {
		refusal.Command += " --runbook " + run.Runbook.Name
	}
	return refusal
}

// failoverInstead is the command that fails over to where a switchover cannot go.
func (v View) failoverInstead(intent state.Intent) string {
	return Command(string(v.Name), state.Intent{To: intent.To}, "")
}

// Command is how a person asks for an intent with one more rule set aside, or empty if nobody can.
// The subject is a service, or --region and its name.
func Command(subject string, intent state.Intent, override string) string {
	kind := intent.Traits()
	if !kind.Moves {
		return ""
	}
	flags := kind.OverrideFlags
	if _, can := flags[override]; !can && !slices.Contains([]string{"", model.RuleMode, model.RulePause}, override) {
		return ""
	}
	words := []string{"drctl", kind.Name, subject}
	if intent.To != "" {
		words = append(words, "--to", intent.To)
	}
	for _, rule := range append(slices.Clip(intent.Overrides), override) {
		if flag := flags[rule]; flag != "" && !slices.Contains(words, flag) {
			words = append(words, flag)
		}
	}
	return strings.Join(words, " ")
}
