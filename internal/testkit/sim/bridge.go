package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// bridge lets the real goroutines of the leader and the agents take part without making
// a schedule depend on how Go runs them. They run only while the world waits for them, and
// all that they do to it is to ask. What they have asked in one instant is put in a fixed order.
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
	ctx  context.Context
	from *process
	topic
	handle func()
}

// topic tells apart the questions that one process asks in one instant.
type topic struct {
	what   string
	whom   model.MemberName
	number int64
}

// post has the world do something for a goroutine, unless ctx has ended by then.
func (p *process) post(ctx context.Context, about topic, handle func()) {
	b := &p.bridge
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.questions = append(b.questions, question{ctx, p, about, handle}); len(b.questions) > maxQuestions {
		panic(fmt.Sprintf("seed %d: a goroutine of %s spins on %s", p.Seed, p.name, about.what))
	}
}

var errEnded = errors.New("the process has ended")

// ask blocks one of a process's goroutines until the world answers.
func ask[T any](ctx context.Context, p *process, about topic, handle func(answer func(T, error))) (T, error) {
	var result struct {
		value T
		err   error
		// over is set once an answer has come, or nobody waits for one.
		over atomic.Bool
	}
	answered := make(chan struct{})
	if deadline, ok := ctx.Deadline(); ok && about.number == 0 {
		about.number = deadline.UnixNano()
	}
	p.post(ctx, about, func() {
		handle(func(value T, err error) {
			if !result.over.Swap(true) {
				p.waking(func() { result.value, result.err = value, err; close(answered) })
			}
		})
	})
	select {
	case <-answered:
		return result.value, result.err
	case <-p.gone:
		return *new(T), errEnded
	case <-ctx.Done():
		result.over.Store(true)
		return *new(T), ctx.Err()
	}
}

// waking makes a change that may wake goroutines, and returns when all are blocked again.
func (w *world) waking(change func()) {
	w.catchUp()
	change()
	synctest.Wait()
}

// catchUp brings the goroutines' clock to the world's.
func (w *world) catchUp() {
	if behind := time.Until(w.wall()); behind > 0 {
		w.bridge.sleeps.Add(1)
		time.Sleep(behind)
		synctest.Wait()
	}
}

// collect puts the questions on the agenda, once nothing else is due in this instant.
func (w *world) collect() {
	if w.due[len(w.due)-1].at == w.now {
		return
	}
	b := &w.bridge
	b.mu.Lock()
	defer b.mu.Unlock()
	slices.SortStableFunc(b.questions, func(a, b question) int {
		if a.from.host != b.from.host {
			return cmp.Compare(a.from.name, b.from.name)
		}
		return cmp.Or(cmp.Compare(a.what, b.what), cmp.Compare(a.whom, b.whom), cmp.Compare(a.number, b.number))
	})
	for _, q := range b.questions {
		// Whether a goroutine asked before it saw its context end is Go's choice.
		if q.ctx.Err() == nil {
			q.from.after(0, q.handle)
		}
	}
	b.questions = b.questions[:0]
}
