package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/runbooks"
)

// gateStep is the id of the step that approval mode adds. No id in a file has a colon.
const gateStep = "mode:approval"

// NewRun returns the run for an intent that the rules allow. A move uses the
// named runbook, or with none the service's own.
func (v View) NewRun(intent state.Intent, target Target, name model.RunbookName, reason string) (state.Run, error) {
	book, err := v.Runbook(intent, name)
	book = v.allowForProxies(v.engine().setDeadlines(v, book))
	if failover := v.Spec.Failover; intent.Automatic && failover.Mode == model.Approval {
		book = book.Gated(runbooks.Step{
			ID: gateStep, Kind: runbooks.Approval, Deadline: runbooks.Deadline(runbooks.Approval),
			With: runbooks.Parameters{Duration: failover.ApprovalTimeout.Std(), Approves: failover.TimeoutApproves},
		})
	}
	return state.Run{
		Service: v.Name, Runbook: book, Intent: intent, Reason: reason, Epoch: v.Epoch,
		From: v.Here(), Planned: target.Placement, To: target.Placement, LossBound: target.LossBound, Cold: target.Cold,
		Unprotected: v.AtRisk(intent),
	}, err
}

// Runbook returns the named runbook if it suits an intent, or with none the service's own.
func (v View) Runbook(intent state.Intent, name model.RunbookName) (runbooks.Runbook, error) {
	kind := intent.Traits()
	switch {
	case kind.Runbook != nil:
		return kind.Runbook(), nil
	case kind.Drains:
		name = cmp.Or(name, v.Spec.SwitchoverRunbook())
	default:
		name = cmp.Or(name, v.Spec.FailoverRunbook())
	}
	book, ok := v.Cluster.Runbook(name)
	if !ok {
		return book, model.Errorf(model.CodeNotFound, "there is no runbook %.80q; the runbooks are: %s",
			name, state.List(v.Cluster.Topology.RunbookNames()))
	}
	if why := v.Spec.RunbookProblem(book, kind.Drains); why != "" {
		return book, model.Errorf(model.CodeInvalid, "%s cannot be the %s of %s: %s", name, kind.Name, v.Name, why)
	}
	return book.Held(), nil
}

// pastRuns is how many runs an estimate goes by.
const pastRuns = 10

// StepMedians returns the median length of each step in the service's latest moves of
// the given kinds that succeeded, and how many those were.
func (v View) StepMedians(kinds ...model.RecordKind) (medians map[runbooks.StepID]time.Duration, runs int) {
	lengths := map[runbooks.StepID][]time.Duration{}
	for _, record := range slices.Backward(v.History.Records) {
		if runs < pastRuns && slices.Contains(kinds, record.Kind) && record.Succeeded() && len(record.Steps) > 0 {
			runs++
			for _, step := range record.Steps {
				lengths[runbooks.StepID(step.Name)] = append(lengths[runbooks.StepID(step.Name)], step.Length.Std())
			}
		}
	}
	medians = map[runbooks.StepID]time.Duration{}
	for id, all := range lengths {
		slices.Sort(all)
		medians[id] = (all[(len(all)-1)/2] + all[len(all)/2]) / 2
	}
	return medians, runs
}

// StepEnds returns how long after a runbook's start each step would end.
func StepEnds(book runbooks.Runbook, length func(runbooks.Step) time.Duration) map[runbooks.StepID]time.Duration {
	ends := map[runbooks.StepID]time.Duration{}
	// Each pass gets one step further along every path.
	for range book.Steps {
		for _, step := range book.Steps {
			var start time.Duration
			for _, need := range step.Needs {
				start = max(start, ends[need])
			}
			ends[step.ID] = start + length(step)
		}
	}
	return ends
}

// Preview describes a run that has not started: its steps, the rules' answers,
// and the time that past runs suggest.
func (v View) Preview(run state.Run) summary.Run {
	plan := run.Describe(v.Now)
	plan.Warnings, plan.Answers = v.engine().cautions(v, run), v.Answers(run.Intent)
	medians, runs := v.StepMedians(run.Traits().Record)
	for i, step := range run.Runbook.Steps {
		if step.Kind == runbooks.Wait {
			medians[step.ID] = step.With.Duration
		}
		if median, known := medians[step.ID]; known {
			plan.Steps[i].Expected = new(model.Duration(median))
		}
	}
	if plan.PastRuns = runs; runs > 0 {
		ends := StepEnds(run.Runbook, func(step runbooks.Step) time.Duration { return medians[step.ID] })
		plan.Expected = new(model.Duration(slices.Max(slices.Collect(maps.Values(ends)))))
	}
	return plan
}

// Answers puts an intent to each safety rule that bears on it.
func (v View) Answers(intent state.Intent) (answers []model.Answer) {
	answer := func(rule string, ask func(state.Intent) *model.Refusal, allowed string) {
		plain := intent
		plain.Overrides = slices.DeleteFunc(slices.Clone(intent.Overrides), func(other string) bool { return other == rule })
		switch refusal, unless := ask(intent), ask(plain); {
		case refusal != nil && refusal.Rule == rule:
			answers = append(answers, model.Answer{Rule: rule, Verdict: model.Refuses, Reason: refusal.Reason})
		case refusal != nil && (refusal.Rule != model.RuleRPO || rule == model.RuleRPO):
			answers = append(answers, model.Answer{Rule: rule, Verdict: model.NotAsked})
		case unless != nil && unless.Rule == rule:
			answers = append(answers, model.Answer{Rule: rule, Verdict: model.Overridden, Reason: unless.Reason})
		default:
			answers = append(answers, model.Answer{Rule: rule, Verdict: model.Allows, Reason: allowed})
		}
	}
	answer(model.RuleMode, v.askMode, "a person asks")
	answer(model.RulePause, v.askPause, "a person asks")
	answer(model.RuleCooldown, v.askCooldown, "no recent failover is in the way")
	if !intent.Traits().Moves {
		return answers
	}
	if intent.Traits().Drains && v.Spec.Engine().HasData {
		check := func(intent state.Intent) *model.Refusal { return v.engine().checkPrimary(v, intent) }
		answer(model.RuleHealthyPrimary, check, cmp.Or(string(v.Holder), v.Managed.Primary.ID)+" runs")
	}
	target, _ := v.Choose(intent)
	choose := func(intent state.Intent) *model.Refusal { _, refusal := v.Choose(intent); return refusal }
	answer(model.RuleResidency, choose, fmt.Sprintf("%s may be in %s", v.Name, target.Region))
	answer(model.RuleAllDown, choose, "not every region looks down")
	answer(model.RuleHealthyTarget, choose, state.Name(target.Placement)+" can take over")
	if loss := v.engine().describeLoss(v, intent, target); loss != "" {
		answer(model.RuleRPO, choose, loss)
	}
	if intent.Traits().Drains && v.AtRisk(intent).Unlogged.Count > 0 {
		answer(model.RuleUnlogged, v.AskUnlogged, "the topology has accept_unlogged_loss")
	}
	return append(answers, v.fencersAnswer(intent)...)
}
