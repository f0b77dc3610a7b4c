package runbooks

import (
	"errors"
	"fmt"
	"slices"
)

// Problem is something that makes a step impossible or unsafe.
type Problem struct {
	// Index is the step's place in the runbook.
	Index int
	// Text is a sentence whose subject is the step.
	Text string
}

// Validate reports all the runbook's [Runbook.Problems].
func (r Runbook) Validate() error {
	var errs []error
	for _, problem := range r.Problems() {
		errs = append(errs, fmt.Errorf("runbook %q: step %q %s", r.Name, r.Steps[problem.Index].ID, problem.Text))
	}
	return errors.Join(errs...)
}

// Problems lists everything that makes the runbook impossible or unsafe to execute.
func (r Runbook) Problems() (problems []Problem) {
	steps := make(graph, len(r.Steps))
	for i, step := range r.Steps {
		if _, taken := steps[step.ID]; taken {
			problems = append(problems, Problem{i, "is defined twice"})
			continue
		}
		steps[step.ID] = step
	}
	for i, step := range r.Steps {
		for _, text := range steps.problems(step) {
			problems = append(problems, Problem{i, text})
		}
	}
	return problems
}

// Misordered finds, in a runbook that a person has written, the steps that could start too early or stand twice.
func (r Runbook) Misordered() (problems []Problem) {
	seen := map[Kind]bool{}
	for i, step := range r.Steps {
		for _, kind := range step.Kind.Traits().After {
			if r.Has(kind) && !r.Follows(step, kind) {
				problems = append(problems, Problem{i, fmt.Sprintf("must come after the %s step", kind)})
			}
		}
		if seen[step.Kind] && !step.Kind.Traits().Repeats {
			problems = append(problems, Problem{i, fmt.Sprintf("is a second %s step; expected at most one", step.Kind)})
		}
		seen[step.Kind] = true
	}
	return problems
}

// Follows reports whether a step needs, directly or not, one of a kind.
func (r Runbook) Follows(step Step, kind Kind) bool { return r.graph().follows(step, ofKind(kind)) }

func (r Runbook) graph() graph {
	steps := make(graph, len(r.Steps))
	for _, each := range r.Steps {
		steps[each.ID] = each
	}
	return steps
}

func ofKind(kind Kind) func(Step) bool { return func(step Step) bool { return step.Kind == kind } }
func named(id StepID) func(Step) bool  { return func(step Step) bool { return step.ID == id } }

type graph map[StepID]Step

func (g graph) problems(step Step) (found []string) {
	if step.ID == "" {
		found = append(found, "has no id")
	}
	if step.Kind.Traits().Kind == "" {
		found = append(found, fmt.Sprintf("has the unknown kind %q", step.Kind))
	}
	if step.Deadline <= 0 {
		found = append(found, "has no deadline")
	}
	for _, need := range step.Needs {
		if _, known := g[need]; !known {
			found = append(found, fmt.Sprintf("needs the unknown step %q", need))
		}
	}
	if g.follows(step, named(step.ID)) {
		found = append(found, "needs itself through a cycle")
	}
	if step.Kind == Promote && !g.follows(step, ofKind(Fence)) {
		found = append(found, "must come after a fence")
	}
	if step.Attempts < 0 || step.Attempts > MaxAttempts {
		found = append(found, fmt.Sprintf("has %d attempts, and the most is %d", step.Attempts, MaxAttempts))
	}
	if !slices.Contains([]OnFailure{"", Stop, Continue, Abort}, step.OnFailure) {
		found = append(found, fmt.Sprintf("has the unknown on_failure %q", step.OnFailure))
	} else if step.OnFailure == Continue && step.Kind.Traits().Vital {
		found = append(found, fmt.Sprintf("cannot have on_failure: continue, since a run cannot go on without its %s", step.Kind))
	}
	return found
}

// follows reports whether step needs, directly or not, a step that matches.
func (g graph) follows(step Step, matches func(Step) bool) bool {
	seen := map[StepID]bool{}
	for queue := slices.Clone(step.Needs); len(queue) > 0; queue = queue[1:] {
		earlier, known := g[queue[0]]
		if !known || seen[earlier.ID] {
			continue
		}
		if matches(earlier) {
			return true
		}
		seen[earlier.ID] = true
		queue = append(queue, earlier.Needs...)
	}
	return false
}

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
			if approval.Kind == Approval && !r.Follows(approval, Approval) && !r.graph().follows(approval, named(step.ID)) {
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
			problems = append(problems,
				Problem{i, "would run before the approval; put it after the approval step, or mark it harmless: true"})
		}
	}
	return problems
}
