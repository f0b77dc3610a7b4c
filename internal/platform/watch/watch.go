// Package watch shares a value between loops and wakes those that wait for it
// to change.
package watch

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Value holds a T, which its readers must not modify. The zero value is ready.
type Value[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// Get returns the value.
func (v *Value[T]) Get() T {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.value
}

// Watch returns the value and a channel that closes when it next changes.
func (v *Value[T]) Watch() (T, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.changed == nil {
		v.changed = make(chan struct{})
	}
	return v.value, v.changed
}

// Set replaces the value.
func (v *Value[T]) Set(value T) {
	v.Update(func(old *T) bool { *old = value; return true })
}

// Update edits the value in place, and wakes the waiters if edit returns true.
func (v *Value[T]) Update(edit func(*T) bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if edit(&v.value) && v.changed != nil {
		close(v.changed)
		v.changed = nil
	}
}

// Until waits for a value that satisfies the condition. If ctx ends first, it
// returns the latest one with the error.
func (v *Value[T]) Until(ctx context.Context, satisfied func(T) bool) (T, error) {
	for {
		value, changed := v.Watch()
		if satisfied(value) {
			return value, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return value, ctx.Err()
		}
	}
}

// Sleep waits for d, or less if wake is ready first. It is false once ctx has ended.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-wake:
	}
	return ctx.Err() == nil
}

// Each runs one loop for every key that keys finds in the value, for as long as
// it finds it. It returns when ctx has ended, and the loops with it.
func Each[T any, K comparable](ctx context.Context, v *Value[T], keys func(T) []K, loop func(context.Context, K)) {
	var loops sync.WaitGroup
	defer loops.Wait()
	running := map[K]context.CancelFunc{}
	for ctx.Err() == nil {
		value, changed := v.Watch()
		wanted := keys(value)
		for key, stop := range running {
			if !slices.Contains(wanted, key) {
				stop()
				delete(running, key)
			}
		}
		for _, key := range wanted {
			if running[key] == nil {
				loopCtx, stop := context.WithCancel(ctx)
				running[key] = stop
				loops.Go(func() { loop(loopCtx, key) })
			}
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

// AtOnce does something for all the items at the same time, so that a slow one holds up no other. The results are in their order.
func AtOnce[T, R any](items []T, do func(int, T) R) []R {
	results := make([]R, len(items))
	var calls sync.WaitGroup
	for i, item := range items {
		calls.Go(func() { results[i] = do(i, item) })
	}
	calls.Wait()
	return results
}

// CancelWhen returns a context that ends once the value satisfies the condition. The caller must call stop.
func (v *Value[T]) CancelWhen(parent context.Context, satisfied func(T) bool) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(parent)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		_, _ = v.Until(ctx, satisfied) // Either way the context is to end.
		cancel()
	})
	return ctx, func() { cancel(); watcher.Wait() }
}

// Signal wakes the one loop that waits on it. Several raises before that loop looks count as one.
type Signal chan struct{}

// NewSignal returns one that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Mutex is a lock that may be held across a call that blocks. To package testing/synctest,
// a goroutine that waits for it is idle, and one that waits for a [sync.Mutex] is not.
type Mutex chan struct{}

// NewMutex returns one that is unlocked.
func NewMutex() Mutex { return make(Mutex, 1) }

// Lock waits until it has the lock.
func (m Mutex) Lock() { m <- struct{}{} }

// Unlock lets the lock go.
func (m Mutex) Unlock() { <-m }

// Closed reports whether a channel that is only ever closed has been.
func Closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
