package executor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/runbooks"
)

// begunUnapproved executes a runbook whose approvals never come, and lists the other steps that began.
func begunUnapproved(t *testing.T, book runbooks.Runbook) (begun []runbooks.StepID) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		err := Execute(t.Context(), book, nil, func(ctx context.Context, step runbooks.Step) (string, error) {
			if step.Kind == runbooks.Approval {
				<-ctx.Done()
				return "", ctx.Err()
			}
			mu.Lock()
			defer mu.Unlock()
			begun = append(begun, step.ID)
			return "", nil
		}, func(context.Context, runbooks.StepID, runbooks.Progress) error { return nil })
		if _, failed := err.(*StepError); !failed { //nolint:errorlint // Execute returns it as it is.
			t.Fatalf("want the approval's deadline, got %v", err)
		}
	})
	slices.Sort(begun)
	return begun
}

func timed(steps ...runbooks.Step) runbooks.Runbook {
	for i := range steps {
		steps[i].Deadline = time.Hour
	}
	return runbooks.Runbook{Name: "own", Steps: steps}
}

func TestOnlyHarmlessStepsOfTheUsersRunBeforeAnApproval(t *testing.T) {
	steps := []runbooks.Step{
		{ID: "scale", Kind: runbooks.Scale},
		{ID: "look", Kind: runbooks.HTTP, Harmless: true},
		{ID: "pause", Kind: runbooks.Wait, Undo: &runbooks.Step{Kind: runbooks.Command}},
		{ID: "after-command", Kind: runbooks.Command, Harmless: true, Needs: []runbooks.StepID{"command"}},
	}
	for _, kind := range []runbooks.Kind{runbooks.HTTP, runbooks.SQL, runbooks.Command, runbooks.Notify, runbooks.Call} {
		steps = append(steps, runbooks.Step{ID: runbooks.StepID(kind), Kind: kind})
	}
	gate := runbooks.Step{ID: "ask", Kind: runbooks.Approval, Deadline: time.Hour}
	for name, book := range map[string]runbooks.Runbook{
		"the mode's gate": timed(append(slices.Clone(steps), runbooks.Step{ID: "fence", Kind: runbooks.Fence, Harmless: true})...).Gated(gate),
		"an own approval": timed(append(slices.Clone(steps), gate)...).Held(),
	} {
		if got := fmt.Sprint(begunUnapproved(t, book)); got != "[look scale]" {
			t.Errorf("%s: these began: %s", name, got)
		}
	}
}

func TestAStepThatAnApprovalNeedsIsNamedAndMakesNoCycle(t *testing.T) {
	book := timed(
		runbooks.Step{ID: "banner", Kind: runbooks.Command},
		runbooks.Step{ID: "first", Kind: runbooks.Approval, Needs: []runbooks.StepID{"banner"}},
		runbooks.Step{ID: "between", Kind: runbooks.SQL, Needs: []runbooks.StepID{"first"}},
		runbooks.Step{ID: "second", Kind: runbooks.Approval, Needs: []runbooks.StepID{"between"}},
		runbooks.Step{ID: "beside", Kind: runbooks.HTTP},
	)
	held := book.Held()
	if problems := book.Unapproved(); len(problems) != 1 || problems[0].Index != 0 || held.Validate() != nil {
		t.Errorf("got %v, and %v", problems, held.Validate())
	}
	if got := fmt.Sprint(held.Steps[4].Needs, book.Steps[4].Needs); got != "[first] []" {
		t.Errorf("the step beside needs, held and as written: %s", got)
	}
}
