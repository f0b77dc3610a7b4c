package runbooks

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// begunUnapproved executes a runbook whose approvals never come, and lists the other steps that began.
func begunUnapproved(t *testing.T, book Runbook) (begun []StepID) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		err := Execute(t.Context(), book, nil, func(ctx context.Context, step Step) (string, error) {
			if step.Kind == Approval {
				<-ctx.Done()
				return "", ctx.Err()
			}
			mu.Lock()
			defer mu.Unlock()
			begun = append(begun, step.ID)
			return "", nil
		}, func(context.Context, StepID, Progress) error { return nil })
		if _, failed := err.(*StepError); !failed { //nolint:errorlint // Execute returns it as it is.
			t.Fatalf("want the approval's deadline, got %v", err)
		}
	})
	slices.Sort(begun)
	return begun
}

func timed(steps ...Step) Runbook {
	for i := range steps {
		steps[i].Deadline = time.Hour
	}
	return Runbook{Name: "own", Steps: steps}
}

func TestOnlyHarmlessStepsOfTheUsersRunBeforeAnApproval(t *testing.T) {
	steps := []Step{
		{ID: "scale", Kind: Scale},
		{ID: "look", Kind: HTTP, Harmless: true},
		{ID: "pause", Kind: Wait, Undo: &Step{Kind: Command}},
		{ID: "after-command", Kind: Command, Harmless: true, Needs: []StepID{"command"}},
	}
	for _, kind := range []Kind{HTTP, SQL, Command, Notify, Call} {
		steps = append(steps, Step{ID: StepID(kind), Kind: kind})
	}
	gate := Step{ID: "ask", Kind: Approval, Deadline: time.Hour}
	for name, book := range map[string]Runbook{
		"the mode's gate": timed(append(slices.Clone(steps), Step{ID: "fence", Kind: Fence, Harmless: true})...).Gated(gate),
		"an own approval": timed(append(slices.Clone(steps), gate)...).Held(),
	} {
		if got := fmt.Sprint(begunUnapproved(t, book)); got != "[look scale]" {
			t.Errorf("%s: these began: %s", name, got)
		}
	}
}

func TestAStepThatAnApprovalNeedsIsNamedAndMakesNoCycle(t *testing.T) {
	book := timed(
		Step{ID: "banner", Kind: Command},
		Step{ID: "first", Kind: Approval, Needs: []StepID{"banner"}},
		Step{ID: "between", Kind: SQL, Needs: []StepID{"first"}},
		Step{ID: "second", Kind: Approval, Needs: []StepID{"between"}},
		Step{ID: "beside", Kind: HTTP},
	)
	held := book.Held()
	if problems := book.Unapproved(); len(problems) != 1 || problems[0].Index != 0 || held.Validate() != nil {
		t.Errorf("got %v, and %v", problems, held.Validate())
	}
	if got := fmt.Sprint(held.Steps[4].Needs, book.Steps[4].Needs); got != "[first] []" {
		t.Errorf("the step beside needs, held and as written: %s", got)
	}
}
