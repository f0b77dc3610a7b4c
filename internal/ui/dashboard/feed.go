package dashboard

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	// retryAfter is the longest that a failed call is left alone, unless the server asks for more.
	retryAfter  = 10 * time.Second
	forgetAfter = 30 * time.Minute
	// lateAfter is the time that a call gets, beyond two turns, before its last answer is stale.
	lateAfter = 2 * time.Second
)

// reading is the last answer to a call, and the error of any later attempt.
type reading[T any] struct {
	Value T
	At    time.Time
	Err   error
	// Held says why the call is not being made now.
	Held string
	// Late is set if the answer should have been renewed some time ago.
	Late bool
}

// Known reports whether there has been an answer.
func (r reading[T]) Known() bool { return !r.At.IsZero() }

// Trouble is the first line of the error, since the frame has all of one that concerns every call.
func (r reading[T]) Trouble() string {
	line, _, _ := strings.Cut(r.Err.Error(), "\n")
	return strings.TrimSuffix(line, ":")
}

// Age is that of the answer.
func (r reading[T]) Age() time.Duration {
	if !r.Known() {
		return 0
	}
	return time.Since(r.At)
}

// callers owns the calls that are under way, which outlive the requests that began them.
type callers struct {
	ctx    context.Context
	cancel context.CancelFunc
	mu     sync.Mutex
	group  sync.WaitGroup
}

func (c *callers) close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.group.Wait()
}

// feed makes one kind of call when a page wants it, and shares the answer among all pages.
type feed[K comparable, T any] struct {
	*callers
	call   func(context.Context, K) (T, error)
	atOnce int

	underWay int
	entries  map[K]*entry[T]
}

type entry[T any] struct {
	reading[T]
	began, ended time.Time
	// done is nil unless a call is under way.
	done chan struct{}
}

func newFeed[K comparable, T any](owner *callers, atOnce int, call func(context.Context, K) (T, error)) *feed[K, T] {
	return &feed[K, T]{callers: owner, call: call, atOnce: atOnce, entries: map[K]*entry[T]{}}
}

// peek returns what is known, and makes no call.
func (f *feed[K, T]) peek(key K) (known reading[T]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if e := f.entries[key]; e != nil {
		known = e.reading
	}
	return known
}

// get renews a reading that is older than every. It waits for that only until
// a deadline, and not for a call that an earlier page has already given up on.
func (f *feed[K, T]) get(deadline time.Time, key K, every time.Duration) reading[T] {
	if done := f.renew(key, every); done != nil {
		select {
		case <-done:
		case <-time.After(time.Until(deadline)):
		}
	}
	known := f.peek(key)
	known.Late = known.Age() > 2*every+lateAfter
	return known
}

func (f *feed[K, T]) renew(key K, every time.Duration) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	e := f.entries[key]
	if e == nil {
		maps.DeleteFunc(f.entries, func(_ K, old *entry[T]) bool { return old.done == nil && time.Since(old.ended) > forgetAfter })
		e = new(entry[T])
		f.entries[key] = e
	}
	if e.Err != nil {
		every = max(min(every, retryAfter), model.RetryAfter(e.Err))
	}
	switch {
	case e.done != nil && time.Since(e.began) < pagePatience:
		return e.done
	case e.done != nil, time.Since(e.ended) < every, f.underWay >= f.atOnce, f.ctx.Err() != nil:
		return nil
	}
	f.underWay++
	e.began, e.done = time.Now(), make(chan struct{})
	f.group.Go(func() {
		value, err := f.call(f.ctx, key)
		f.mu.Lock()
		defer f.mu.Unlock()
		if e.ended, e.Err = time.Now(), err; err == nil {
			e.Value, e.At = value, e.ended
		}
		f.underWay--
		close(e.done)
		e.done = nil
	})
	return e.done
}
