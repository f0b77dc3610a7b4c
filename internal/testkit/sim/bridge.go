package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"
)

// bridge lets the leader's real goroutines take part without making a schedule
// depend on how Go runs them. They run only while the world waits for them, and
// all that they do to it is to ask. What they have asked is put in a fixed order.
type bridge struct {
	began time.Time
	calls sync.WaitGroup
	// sleeps orders the world's writes before the reads of a goroutine that only a timer wakes.
	sleeps atomic.Uint64

	mu        sync.Mutex
	questions []question
}

const maxQuestions = 10_000

type question struct {
	ctx    context.Context
	from   *process
	key    string
	handle func()
}

// ask blocks one of a server's goroutines until the world answers. The key says what is asked.
func ask[T any](ctx context.Context, s *serverProcess, key string, handle func(answer func(T, error))) (T, error) {
	type result struct {
		value T
		err   error
	}
	answered := make(chan result, 1)
	answer := func(value T, err error) {
		s.waking(func() {
			select {
			case answered <- result{value, err}:
			default: // The answer came twice.
			}
		})
	}
	deadline, _ := ctx.Deadline()
	s.bridge.mu.Lock()
	s.bridge.questions = append(s.bridge.questions, question{ctx, &s.process, key + deadline.String(), func() { handle(answer) }})
	if len(s.bridge.questions) > maxQuestions {
		panic(fmt.Sprintf("seed %d: a goroutine of %s spins on %s", s.Seed, s.name, key))
	}
	s.bridge.mu.Unlock()
	select {
	case r := <-answered:
		return r.value, r.err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

// waking makes a change that may wake goroutines, and returns when all are blocked again.
func (w *world) waking(change func()) {
	w.catchUp()
	change()
	w.collect()
}

// catchUp brings the goroutines' clock to the world's.
func (w *world) catchUp() {
	if behind := time.Until(w.wall()); behind > 0 {
		w.bridge.sleeps.Add(1)
		time.Sleep(behind)
		w.collect()
	}
}

func (w *world) collect() {
	synctest.Wait()
	b := &w.bridge
	b.mu.Lock()
	defer b.mu.Unlock()
	slices.SortFunc(b.questions, func(a, b question) int {
		return cmp.Or(cmp.Compare(a.from.name, b.from.name), cmp.Compare(a.key, b.key))
	})
	for _, q := range b.questions {
		// Whether a goroutine asked before it saw its context end is Go's choice.
		if q.ctx.Err() == nil {
			q.from.after(0, q.handle)
		}
	}
	b.questions = b.questions[:0]
}
