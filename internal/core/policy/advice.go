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
	own, _ := v.Runbook(run.Intent.Purpose, "")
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
	var verb string
	var flags map[string]string
	switch intent.Purpose {
	case state.Failover:
		verb, flags = "failover", map[string]string{
			RuleRPO: "--accept-data-loss", RuleFencers: "--assume-fenced",
			RuleCooldown: "--override " + RuleCooldown, RuleAllDown: "--override " + RuleAllDown,
		}
	case state.Switchover:
		// The cooldown does not hold for a person's switchover.
		verb, flags = "switchover", map[string]string{RuleUnlogged: "--accept-data-loss", RuleCooldown: ""}
	default:
		return ""
	}
	if _, can := flags[override]; !can && !slices.Contains([]string{"", RuleMode, RulePause}, override) {
		return ""
	}
	words := []string{"drctl", verb, subject}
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
