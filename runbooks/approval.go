package runbooks

import "slices"

// needsApproval counts a step with an undo, which would run although nobody had approved anything.
func (s Step) needsApproval() bool {
	return !s.Harmless && s.Kind != Approval && (s.Kind.Traits().Custom || s.Undo != nil)
}

// Gated returns the runbook with a gate before whatever touches a primary, and
// before each step of the user's that is not harmless. All that need not wait
// for those goes ahead, and so is ready when the gate opens.
func (r Runbook) Gated(gate Step) Runbook {
	r.Steps = append([]Step{gate}, r.Steps...)
	for i, step := range r.Steps {
		if i > 0 && (step.Kind.Traits().TouchesPrimary || step.needsApproval()) {
			r.Steps[i].Needs = append(slices.Clip(step.Needs), gate.ID)
		}
	}
	return r
}

// Held returns the runbook in which a step of the user's that would run beside
// an approval step waits for it, unless the step is harmless.
func (r Runbook) Held() Runbook {
	r.Steps = slices.Clone(r.Steps)
	for i, step := range r.Steps {
		if !step.needsApproval() || r.Follows(step, Approval) {
			continue
		}
		for _, approval := range r.Steps {
			if approval.Kind == Approval && !r.Follows(approval, Approval) && !r.needs(approval, step.ID) {
				r.Steps[i].Needs = append(slices.Clip(r.Steps[i].Needs), approval.ID)
			}
		}
	}
	return r
}

// Unapproved lists the steps of the user's that [Runbook.Held] cannot make wait, since the approval waits for them.
func (r Runbook) Unapproved() (problems []Problem) {
	held := r.Held()
	for i, step := range held.Steps {
		if r.Has(Approval) && step.needsApproval() && step.Kind.Traits().Custom && !held.Follows(step, Approval) {
			problems = append(problems, Problem{i, "would run before the approval; put it after the approval step, or mark it harmless: true"})
		}
	}
	return problems
}

// needs reports whether a step needs another, directly or not.
func (r Runbook) needs(step Step, id StepID) bool {
	return r.graph().follows(step, func(earlier Step) bool { return earlier.ID == id })
}
