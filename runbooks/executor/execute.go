// Package executor carries a runbook out so that another process can continue from any point.
// What a step does, and where progress is kept, is up to the caller of [Execute].
package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/runbooks"
)

const (
	baseBackoff = 50 * time.Millisecond
	maxBackoff  = 2 * time.Second
)

// Execute runs every step of book that past does not show as done, each as
// soon as the steps that it needs are done.
//
// A step is retried with full jitter until its deadline, its last attempt or a
// [Permanent] error. One that was begun before keeps its start time and its
// count of attempts, and gets a fresh deadline and budget. What a failure does
// is up to the step's [runbooks.OnFailure]. Execute returns a [*StepError] for the first
// step in book whose failure counts.
//
// Steps do not wait for journal, but Execute does before it returns. An error
// from journal stops the run and is returned. So is ctx's error when it ends,
// and the steps that it interrupts are not marked as failed.
func Execute(ctx context.Context, book runbooks.Runbook, past map[runbooks.StepID]runbooks.Progress, act Action, journal Journal) error {
	if err := book.Validate(); err != nil {
		return err
	}
	runCtx, cancel := context.WithCancel(ctx)
	defer cancel()

	// A step journals its start and the end of each attempt, so a send on a
	// queue of this size never blocks.
	run := execution{act: act, queue: make(chan *entry, len(book.Steps)*(runbooks.MaxAttempts+2))}
	var failure error
	go func() {
		defer close(run.queue)
		failure = run.steps(runCtx, book.Steps, past)
	}()

	var journalErr error
	for next := range run.queue {
		if runCtx.Err() != nil {
			continue
		}
		if err := journal(runCtx, next.step, next.progress); err != nil {
			journalErr = fmt.Errorf("record the progress of step %s: %w", next.step, err)
			cancel()
		}
	}
	return cmp.Or(ctx.Err(), journalErr, failure)
}

var errInterrupted = errors.New("interrupted")

type entry struct {
	step     runbooks.StepID
	progress runbooks.Progress
}

type execution struct {
	act   Action
	queue chan *entry
}

// steps runs the graph until nothing more can start. Steps that become ready
// together start in the order of the book.
func (x execution) steps(ctx context.Context, steps []runbooks.Step, past map[runbooks.StepID]runbooks.Progress) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	type ending struct {
		step runbooks.Step
		err  error
	}
	endings := make(chan ending, len(steps))
	begun, done, failures := map[runbooks.StepID]bool{}, map[runbooks.StepID]bool{}, map[runbooks.StepID]error{}
	for ended := 0; ; ended++ {
		for _, step := range steps {
			if begun[step.ID] || slices.ContainsFunc(step.Needs, func(need runbooks.StepID) bool { return !done[need] }) {
				continue
			}
			switch begun[step.ID] = true; {
			case past[step.ID].Settles(step):
				endings <- ending{step, nil}
			case ctx.Err() != nil:
				endings <- ending{step, errInterrupted}
			default:
				progress := x.begin(step, past[step.ID])
				go func() { endings <- ending{step, x.finish(ctx, step, progress)} }()
			}
		}
		if ended == len(begun) {
			break
		}
		switch end := <-endings; {
		case errors.Is(end.err, errInterrupted):
		case end.err == nil, end.step.OnFailure == runbooks.Continue:
			done[end.step.ID] = true
		default:
			if failures[end.step.ID] = end.err; end.step.OnFailure == runbooks.Abort {
				abort()
			}
		}
	}
	for _, step := range steps {
		if err := failures[step.ID]; err != nil {
			return &StepError{Step: step.ID, Err: err}
		}
	}
	return nil
}

func (x execution) begin(step runbooks.Step, progress runbooks.Progress) runbooks.Progress {
	if progress.Started.IsZero() {
		progress.Started = time.Now()
	}
	progress.Status, progress.Ended, progress.Detail = runbooks.Running, time.Time{}, ""
	progress.Attempts++
	x.queue <- &entry{step.ID, progress}
	return progress
}

func (x execution) finish(ctx context.Context, step runbooks.Step, progress runbooks.Progress) error {
	detail, err := x.retry(ctx, step, &progress)
	if ctx.Err() != nil {
		return errInterrupted
	}
	progress.Status, progress.Ended, progress.Detail = runbooks.Done, time.Now(), detail
	if err != nil {
		progress.Status, progress.Detail = runbooks.Failed, err.Error()
	}
	x.queue <- &entry{step.ID, progress}
	return err
}

func (x execution) retry(ctx context.Context, step runbooks.Step, progress *runbooks.Progress) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, step.Deadline)
	defer cancel()
	var cause error
	// Seeded by the clock, so that a simulated one decides the jitter too.
	jitter := rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), 0))
	ceilings := backoff.ExponentialBackOff{InitialInterval: baseBackoff, Multiplier: 2, MaxInterval: maxBackoff}
	for attempt := 1; ; attempt++ {
		detail, err := x.act(ctx, step)
		if _, permanent := errors.AsType[permanentError](err); err == nil || permanent {
			return detail, err
		}
		// An attempt that was merely cut short says less than the one before it.
		if cause == nil || !errors.Is(err, ctx.Err()) {
			cause = err
		}
		if step.Attempts == 1 {
			return "", cause
		} else if attempt == cmp.Or(step.Attempts, runbooks.MaxAttempts) {
			return "", fmt.Errorf("gave up after %d attempts: %w", attempt, cause)
		}
		progress.Detail = cause.Error()
		x.queue <- &entry{step.ID, *progress}
		if !watch.Sleep(ctx, time.Duration(jitter.Int64N(int64(ceilings.NextBackOff()))), nil) {
			return "", fmt.Errorf("not done within %s: %w", step.Deadline, cause)
		}
		progress.Attempts++
	}
}

// Action makes one attempt at a step and describes the outcome. It is called
// for independent steps at once, may be called again for a step that it has
// already completed, and must return when ctx ends.
type Action func(ctx context.Context, step runbooks.Step) (detail string, err error)

// Journal durably records a step's progress. Calls come one at a time, in the
// order of the events, and may lag behind them.
type Journal func(ctx context.Context, step runbooks.StepID, progress runbooks.Progress) error

// StepError says which step failed for good.
type StepError struct {
	Step runbooks.StepID
	Err  error
}

func (e *StepError) Error() string { return fmt.Sprintf("step %s: %v", e.Step, e.Err) }

// Unwrap returns why the step failed.
func (e *StepError) Unwrap() error { return e.Err }

// Permanent marks an [Action]'s error as one that no retry can cure. It
// returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }
