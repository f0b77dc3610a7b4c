package executor

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/runbooks"
)

func TestWhatAFailureDoes(t *testing.T) {
	for then, want := range map[runbooks.OnFailure]string{runbooks.Stop: "beside; step bad: gave up after 2 attempts: no",
		runbooks.Continue: "after beside; <nil>", runbooks.Abort: "; step bad: gave up after 2 attempts: no"} {
		synctest.Test(t, func(t *testing.T) {
			book := runbooks.Runbook{Steps: []runbooks.Step{
				{ID: "beside", Kind: runbooks.Wait, Deadline: time.Hour},
				{ID: "bad", Kind: runbooks.HTTP, Deadline: time.Hour, Attempts: 2, OnFailure: then},
				{ID: "after", Kind: runbooks.Command, Deadline: time.Hour, Needs: []runbooks.StepID{"bad"}},
			}}
			var done []string
			err := Execute(t.Context(), book, nil, func(ctx context.Context, step runbooks.Step) (string, error) {
				if step.ID == "bad" || (step.ID == "beside" && !watch.Sleep(ctx, time.Minute, nil)) {
					return "", errors.New("no")
				}
				return "", nil
			}, func(_ context.Context, id runbooks.StepID, progress runbooks.Progress) error {
				if progress.Status == runbooks.Done {
					done = append(done, string(id))
				}
				return nil
			})
			if got := fmt.Sprintf("%s; %v", strings.Join(done, " "), err); got != want {
				t.Errorf("%s: got %q, want %q", then, got, want)
			}
		})
	}
}

func TestUndoingTakesBackWhatWasBegunLastFirst(t *testing.T) {
	undo := &runbooks.Step{Kind: runbooks.Command, Deadline: time.Minute}
	book := runbooks.Runbook{
		Steps: []runbooks.Step{{ID: "second", Undo: undo}, {ID: "first", Undo: undo}, {ID: "plain"}, {ID: "never", Undo: undo}},
	}
	undoing := book.Undoing(map[runbooks.StepID]runbooks.Progress{
		"first": {Status: runbooks.Done, Started: time.Unix(1, 0)}, "second": {Status: runbooks.Failed, Started: time.Unix(2, 0)},
		"plain": {Status: runbooks.Done, Started: time.Unix(3, 0)},
	})
	want := []runbooks.Step{
		{ID: "undo:second", Kind: runbooks.Command, Deadline: time.Minute, OnFailure: runbooks.Continue},
		{ID: "undo:first", Kind: runbooks.Command, Deadline: time.Minute, OnFailure: runbooks.Continue, Needs: []runbooks.StepID{"undo:second"}},
	}
	if !reflect.DeepEqual(undoing.Steps, want) {
		t.Errorf("got %+v", undoing.Steps)
	}
}

func TestGateHoldsBackOnlyWhatTouchesThePrimary(t *testing.T) {
	for _, book := range runbooks.Builtins() {
		gated := book.Gated(runbooks.Step{ID: "gate", Kind: runbooks.Approval, Deadline: time.Hour})
		for _, step := range gated.Steps[1:] {
			if gated.Follows(step, runbooks.Approval) == (step.Kind == runbooks.Scale) || book.Has(runbooks.Approval) {
				t.Errorf("%s: %s needs %v", book.Name, step.ID, step.Needs)
			}
		}
	}
}
