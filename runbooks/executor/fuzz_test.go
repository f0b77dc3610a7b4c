package executor

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/failoverd/failoverd/internal/testkit/fuzztest"
	"github.com/failoverd/failoverd/runbooks"
)

// FuzzExecute requires that a runbook is refused before its first step, or runs to an
// end in the order of its needs, with no promotion before a fence has succeeded.
func FuzzExecute(f *testing.F) {
	words := []string{"", "revoke", "fence", "promote", "first-write", "scale", "dns", "drain", "continue", "abort", "unheard-of"}
	fuzztest.Run(f, 100, func(t *testing.T, d *fuzztest.Dice) {
		book, _ := runbooks.Builtin(fuzztest.Pick(d, "failover", "failover-from-backups", "switchover"))
		book.Steps = fuzztest.Spoil(d, book.Steps, words)
		failing := runbooks.StepID(fuzztest.Pick(d, words...))
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			settled, fenced, acted := map[runbooks.StepID]bool{}, false, false
			err := Execute(t.Context(), book, nil, func(_ context.Context, step runbooks.Step) (string, error) {
				mu.Lock()
				defer mu.Unlock()
				for _, need := range step.Needs {
					if !settled[need] {
						t.Errorf("%s began before %s", step.ID, need)
					}
				}
				if acted = true; step.Kind == runbooks.Promote && !fenced {
					t.Errorf("%s began with no fence", step.ID)
				}
				if settled[step.ID] = step.ID != failing || step.OnFailure == runbooks.Continue; step.ID == failing {
					return "", errors.New("it fails")
				}
				fenced = fenced || step.Kind == runbooks.Fence
				return "", nil
			}, func(context.Context, runbooks.StepID, runbooks.Progress) error { return nil })
			_, stepFailed := errors.AsType[*StepError](err)
			switch invalid := book.Validate() != nil; {
			case invalid && (acted || err == nil), !invalid && err != nil && !stepFailed, err == nil && len(settled) != len(book.Steps):
				t.Errorf("%+v gave %v after %v", book, err, settled)
			}
		})
	})
}
