package policy

import (
	"fmt"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

func (v View) askFencers(intent state.Intent) *model.Refusal {
	if !v.Spec.Engine().NeedsFencer {
		return v.askSuspension(intent)
	} else if !intent.Traits().Unplanned || intent.AssumesFenced() || v.Spec.HasProvingFencer() {
		return nil
	}
	return v.refuse(model.RuleFencers, "%s has no lease, and no fencer that could show that %s takes no more writes",
		v.Name, v.Managed.Primary).
		because("if it still does, a promotion makes two primaries; stop it yourself first").goAhead(v, intent, model.RuleFencers)
}

// fencersAnswer is the rule's part in a dry run.
func (v View) fencersAnswer(intent state.Intent) []model.Answer {
	answer := model.Answer{Rule: model.RuleFencers, Verdict: model.Allows}
	var names []string
	for i := range v.Spec.Fencers {
		names = append(names, state.FencerName(v.Spec, i))
	}
	switch refusal := v.askFencers(intent); {
	case !intent.Traits().Unplanned || (len(names) == 0 && !v.Spec.Engine().NeedsFencer && !v.NeedsAssumeFenced()):
		return nil
	case refusal != nil:
		answer.Verdict, answer.Reason = model.Refuses, refusal.Reason
	case intent.AssumesFenced():
		answer.Verdict, answer.Reason = model.Overridden, fmt.Sprintf("your word is taken that %s takes no more writes", state.Name(v.Here()))
	case v.Holder != "":
		answer.Reason = fmt.Sprintf("%s must confirm, unless %s surrenders", state.List(names), v.Holder)
	default:
		answer.Reason = state.List(names) + " must confirm"
	}
	return []model.Answer{answer}
}

// stalledAtFencers says how to go on with a run whose fencers have failed at least once, or that waits for a person's word.
func (v View) stalledAtFencers(run state.Run) *model.Refusal {
	if v.IsRevoked() && v.NeedsAssumeFenced() && !run.Promoted {
		if why := v.HolderStillAnswers(); why != "" && run.Intent.AssumesFenced() {
			return v.refuse(model.RuleFencers, "run %d waits, since %s", run.ID, why).final()
		} else if !run.Intent.AssumesFenced() {
			return v.askSuspension(state.Intent{To: run.Intent.To, Overrides: run.Intent.Overrides})
		}
	}
	waiting := v.Cluster.Unconfirmed(run)
	for _, step := range run.Runbook.Steps {
		if progress := run.Steps[step.ID]; step.Kind == runbooks.Fence && progress.Status == runbooks.Running &&
			progress.Detail != "" && len(waiting) > 0 && v.IsRevoked() {
			return v.refuse(model.RuleFencers, "run %d waits for %s to confirm that %s is fenced",
				run.ID, state.FencerName(v.Spec, waiting[0]), state.Name(run.From)).
				because("%s", progress.Detail).
				because("go ahead only if you know that it takes no more writes").goAhead(v, run.Intent, model.RuleFencers)
		}
	}
	return nil
}
