package watch

import (
	"context"
	"sync"
)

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
