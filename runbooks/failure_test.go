package runbooks

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhatAFailureDoes(t *testing.T) {
	for then, want := range map[OnFailure]string{Stop: "beside; step bad: gave up after 2 attempts: no", Continue: "after beside; <nil>", Abort: "; step bad: gave up after 2 attempts: no"} {
		synctest.Test(t, func(t *testing.T) {
			book := Runbook{Steps: []Step{
				{ID: "beside", Kind: Wait, Deadline: time.Hour},
				{ID: "bad", Kind: HTTP, Deadline: time.Hour, Attempts: 2, OnFailure: then},
				{ID: "after", Kind: Command, Deadline: time.Hour, Needs: []StepID{"bad"}},
			}}
			var done []string
			err := Execute(t.Context(), book, nil, func(ctx context.Context, step Step) (string, error) {
				if step.ID == "bad" || (step.ID == "beside" && !pause(ctx, time.Minute)) {
					return "", errors.New("no")
				}
				return "", nil
			}, func(_ context.Context, id StepID, progress Progress) error {
				if progress.Status == Done {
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
	undo := &Step{Kind: Command, Deadline: time.Minute}
	book := Runbook{Steps: []Step{{ID: "second", Undo: undo}, {ID: "first", Undo: undo}, {ID: "plain"}, {ID: "never", Undo: undo}}}
	undoing := book.Undoing(map[StepID]Progress{
		"first": {Status: Done, Started: time.Unix(1, 0)}, "second": {Status: Failed, Started: time.Unix(2, 0)}, "plain": {Status: Done, Started: time.Unix(3, 0)},
	})
	want := []Step{
		{ID: "undo:second", Kind: Command, Deadline: time.Minute, OnFailure: Continue},
		{ID: "undo:first", Kind: Command, Deadline: time.Minute, OnFailure: Continue, Needs: []StepID{"undo:second"}},
	}
	if !reflect.DeepEqual(undoing.Steps, want) {
		t.Errorf("got %+v", undoing.Steps)
	}
}

func TestGateHoldsBackOnlyWhatTouchesThePrimary(t *testing.T) {
	for _, book := range Builtins() {
		gated := book.Gated(Step{ID: "gate", Kind: Approval, Deadline: time.Hour})
		for _, step := range gated.Steps[1:] {
			if gated.Follows(step, Approval) == (step.Kind == Scale) || book.Has(Approval) {
				t.Errorf("%s: %s needs %v", book.Name, step.ID, step.Needs)
			}
		}
	}
}
