package executor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/runbooks"
)

var errBusy = errors.New("busy")

// record is a journal that takes delay over each write.
type record struct {
	delay   time.Duration
	entries []entry
}

func (r *record) journal(ctx context.Context, step runbooks.StepID, progress runbooks.Progress) error {
	if !watch.Sleep(ctx, r.delay, nil) {
		return ctx.Err()
	}
	r.entries = append(r.entries, entry{step, progress})
	return nil
}

func latest(entries []entry) map[runbooks.StepID]runbooks.Progress {
	last := map[runbooks.StepID]runbooks.Progress{}
	for _, each := range entries {
		last[each.step] = each.progress
	}
	return last
}

func takeASecond(ctx context.Context, _ runbooks.Step) (string, error) {
	watch.Sleep(ctx, time.Second, nil)
	return "ok", ctx.Err()
}

func single(deadline time.Duration) runbooks.Runbook {
	return runbooks.Runbook{Name: "single", Steps: []runbooks.Step{{ID: "scale", Kind: runbooks.Scale, Deadline: deadline}}}
}

func TestStepsStartAsSoonAsTheyCanHoweverSlowTheJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, log := time.Now(), record{delay: time.Minute}
		err := Execute(t.Context(), runbooks.Failover(), nil, func(ctx context.Context, step runbooks.Step) (string, error) {
			if step.Kind == runbooks.Scale {
				watch.Sleep(ctx, 9*time.Second, nil)
			}
			return takeASecond(ctx, step)
		}, log.journal)
		if err != nil {
			t.Fatal(err)
		}
		got := map[runbooks.StepID]float64{}
		for id, progress := range latest(log.entries) {
			got[id] = progress.Started.Sub(start).Seconds()
			if progress.Status != runbooks.Done || progress.Attempts != 1 || progress.Detail != "ok" || !progress.Ended.After(progress.Started) {
				t.Errorf("%s ended as %+v", id, progress)
			}
		}
		want := map[runbooks.StepID]float64{
			"revoke": 0, "fence": 1, "promote": 2, "first-write": 3, "dns-database": 4, "scale": 0, "dns": 10, "verify": 11,
		}
		if !maps.Equal(got, want) {
			t.Errorf("steps started at %v, want %v", got, want)
		}
	})
}

func TestRunContinuesFromEveryPointOfItsJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var first record
		if err := Execute(t.Context(), runbooks.Failover(), nil, takeASecond, first.journal); err != nil {
			t.Fatal(err)
		}
		for cut := range len(first.entries) + 1 {
			time.Sleep(time.Hour) // past every deadline
			var second record
			past := latest(first.entries[:cut])
			if err := Execute(t.Context(), runbooks.Failover(), past, takeASecond, second.journal); err != nil {
				t.Fatal(err)
			}
			resumed := latest(second.entries)
			for _, step := range runbooks.Failover().Steps {
				before, after := past[step.ID], resumed[step.ID]
				switch {
				case before.Status == runbooks.Done:
					if after != (runbooks.Progress{}) {
						t.Errorf("cut %d: %s ran again", cut, step.ID)
					}
				case after.Status != runbooks.Done, after.Attempts != before.Attempts+1,
					before.Status == runbooks.Running && !after.Started.Equal(before.Started):
					t.Errorf("cut %d: %s went from %+v to %+v", cut, step.ID, before, after)
				}
			}
		}
	})
}

func TestFailedScaleHoldsBackOnlyWhatNeedsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log record
		err := Execute(t.Context(), runbooks.Failover(), nil, func(ctx context.Context, step runbooks.Step) (string, error) {
			if step.Kind == runbooks.Scale {
				return "", Permanent(errBusy)
			}
			return takeASecond(ctx, step)
		}, log.journal)
		if failed, ok := errors.AsType[*StepError](err); !ok || failed.Step != "scale" || !errors.Is(err, errBusy) {
			t.Fatalf("got %v", err)
		}
		last := latest(log.entries)
		if scale := last["scale"]; scale.Status != runbooks.Failed || scale.Attempts != 1 || scale.Detail != "busy" {
			t.Errorf("scale ended as %+v", scale)
		}
		if last["dns-database"].Status != runbooks.Done || last["dns"].Status != "" || last["verify"].Status != "" {
			t.Errorf("the run ended as %+v", last)
		}
	})
}

func TestRetriesAreJitteredJournalledAndBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := record{delay: time.Hour}
		var calls []time.Time
		past := map[runbooks.StepID]runbooks.Progress{"scale": {Status: runbooks.Failed, Attempts: 100}}
		err := Execute(t.Context(), single(time.Hour), past, func(context.Context, runbooks.Step) (string, error) {
			calls = append(calls, time.Now())
			return "", errBusy
		}, log.journal)
		if err == nil || err.Error() != "step scale: gave up after 100 attempts: busy" || len(calls) != 100 {
			t.Fatalf("got %v after %d calls", err, len(calls))
		}
		var waits []time.Duration
		for i := range 99 {
			waits = append(waits, calls[i+1].Sub(calls[i]))
		}
		capped := waits[6:]
		if waits[0] >= baseBackoff || slices.Max(waits) >= maxBackoff || slices.Min(capped) > time.Second || slices.Max(capped) < time.Second {
			t.Errorf("waited %v", waits)
		}
		if second := log.entries[1].progress; second.Status != runbooks.Running || second.Detail != "busy" {
			t.Errorf("the first failure was journalled as %+v", second)
		}
		if last := latest(log.entries)["scale"]; last.Status != runbooks.Failed || last.Attempts != 200 {
			t.Errorf("ended as %+v", last)
		}
	})
}

func TestDeadlineFailsAStepWithItsLastRealError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, calls := time.Now(), 0
		err := Execute(t.Context(), single(time.Minute), nil, func(ctx context.Context, _ runbooks.Step) (string, error) {
			if calls++; calls == 1 {
				return "", errBusy
			}
			<-ctx.Done()
			return "", ctx.Err()
		}, new(record).journal)
		if err == nil || err.Error() != "step scale: not done within 1m0s: busy" || time.Since(start) != time.Minute {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

func TestEndOfContextFailsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(1500*time.Millisecond, cancel)
		var log record
		err := Execute(ctx, runbooks.Failover(), nil, takeASecond, log.journal)
		if _, failed := errors.AsType[*StepError](err); failed || !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		if last := latest(log.entries); last["fence"].Status != runbooks.Running || last["promote"].Status != "" {
			t.Errorf("the run was left as %+v", last)
		}
	})
}

func TestJournalErrorStopsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, writes := time.Now(), 0
		err := Execute(t.Context(), runbooks.Failover(), nil, takeASecond, func(context.Context, runbooks.StepID, runbooks.Progress) error {
			writes++
			return errBusy
		})
		if !errors.Is(err, errBusy) || writes != 1 || time.Since(start) != 0 {
			t.Errorf("got %v after %d writes and %s", err, writes, time.Since(start))
		}
	})
}

func TestInvalidRunbookIsNotExecuted(t *testing.T) {
	var log record
	book := runbooks.Runbook{Steps: []runbooks.Step{{ID: "promote", Kind: runbooks.Promote, Deadline: time.Minute}}}
	if err := Execute(t.Context(), book, nil, takeASecond, log.journal); err == nil || len(log.entries) > 0 {
		t.Errorf("got %v and %v", err, log.entries)
	}
}
