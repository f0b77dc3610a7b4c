package runbooks

import (
	"errors"
	"fmt"
	"slices"
)

var kinds = []Kind{Revoke, Fence, Promote, FirstWrite, Scale, DatabaseDNS, DNS, Verify, Prepare, Drain, ScaleDown, Restore, Backup, Restart}

// Validate reports everything that makes the runbook impossible or unsafe to
// execute.
func (r Runbook) Validate() error {
	var problems []error
	report := func(step Step, problem string) {
		problems = append(problems, fmt.Errorf("runbook %q: step %q %s", r.Name, step.ID, problem))
	}
	steps := make(graph, len(r.Steps))
	for _, step := range r.Steps {
		if _, taken := steps[step.ID]; taken {
			report(step, "is defined twice")
			continue
		}
		steps[step.ID] = step
	}
	for _, step := range r.Steps {
		for _, problem := range steps.problems(step) {
			report(step, problem)
		}
	}
	return errors.Join(problems...)
}

type graph map[StepID]Step

func (g graph) problems(step Step) []string {
	var found []string
	if step.ID == "" {
		found = append(found, "has no id")
	}
	if !slices.Contains(kinds, step.Kind) {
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
	if g.follows(step, func(earlier Step) bool { return earlier.ID == step.ID }) {
		found = append(found, "needs itself through a cycle")
	}
	if step.Kind == Promote && !g.follows(step, g.fencesRevocation) {
		found = append(found, "must come after a fence that comes after a revoke")
	}
	return found
}

func (g graph) fencesRevocation(step Step) bool {
	return step.Kind == Fence && g.follows(step, func(earlier Step) bool { return earlier.Kind == Revoke })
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
