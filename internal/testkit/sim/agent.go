package sim

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/agent/node"
	"github.com/failoverd/failoverd/internal/agent/reporter"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// agent is a real node. It is its own clock and disk, and has models for the rest of its world.
type agent struct {
	member
	// node is nil until it is admitted.
	node *node.Node
	// life ends with the process.
	life context.Context
	end  context.CancelFunc
	// caretaker is nil for an agent proper, and hurry tells it that the host is shutting down.
	caretaker *node.Caretaker
	hurry     chan struct{}
	// polls are its requests for a later assignment, by server.
	polls    map[model.MemberName]poll
	requests int64
}

func (h *host) startAgent() { h.startNode(nil, nil) }

func (h *host) startNode(caretaker *node.Caretaker, hurry chan struct{}) {
	a := &agent{caretaker: caretaker, hurry: hurry, polls: map[model.MemberName]poll{}}
	a.process = process{host: h, member: true, gone: make(chan struct{})}
	a.life, a.end = context.WithCancel(context.Background())
	h.agent = a
	a.join(model.RoleAgent, func(admission api.Admission) { h.disk.assignment = *admission.Assignment }, a.run)
}

func (a *agent) run() {
	assignments := leaseholder.NewAssignments(a)
	_, err := assignments.Load()
	if err == nil {
		a.node, err = node.New(node.World{
			Name: a.name, Member: *a.disk.member, Grantor: a.grantor, Assignments: assignments, Underway: new(reporter.Underway),
			Caretaker: a.caretaker, Wake: watch.NewSignal(), Log: slog.New(slog.DiscardHandler),
			Instance: &instance{agent: a}, Guard: guardModel{a}, Disk: a, Peers: peers{a}, Clock: a,
		})
	}
	if err != nil {
		a.violate(Simulation, "%v", err)
		return
	}
	a.after(0, func() {
		a.waking(func() {
			a.bridge.calls.Go(func() {
				a.node.Run(a.life)
				a.post(a.life, topic{what: "exit"}, a.caretakerEnds)
			})
		})
	})
}

// kill gives the goroutines no chance to do anything more to the world.
func (a *agent) kill() { a.waking(func() { a.end(); close(a.gone) }) }

// call is [ask] for an agent. A call that times out also waits for its turn, which does not come while the process is stalled.
func call[T any](ctx context.Context, a *agent, about topic, handle func(answer func(T, error))) (T, error) {
	value, err := ask(ctx, &a.process, about, handle)
	if err != nil && ctx.Err() != nil {
		a.awaitTurn(context.Background(), about)
	}
	return value, err
}

func (a *agent) awaitTurn(ctx context.Context, about topic) {
	_, _ = ask(ctx, &a.process, about, func(answer func(struct{}, error)) { answer(struct{}{}, nil) })
}

// do has the world act for the agent after a delay.
func (a *agent) do(ctx context.Context, what string, delay func() time.Duration, act func() error) error {
	_, err := call(ctx, a, topic{what: what}, func(answer func(struct{}, error)) {
		a.after(delay(), func() { answer(struct{}{}, act()) })
	})
	return err
}

// write is an act that needs room on the disk.
func (a *agent) write(ctx context.Context, what string, act func()) error {
	return a.do(ctx, what, a.diskDelay, func() error {
		if a.has(full) {
			return errFull
		}
		act()
		return nil
	})
}

var errFull = errors.New("the disk is full")

// shortestSleep keeps the agent's tight loops from taking most of a schedule's time.
const shortestSleep = 20 * ms

// Sleep runs on the host's clock. However it ends, the goroutine goes on only when the world lets it.
func (a *agent) Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	// The channel tells apart the loops that sleep equally long.
	about := topic{what: "sleep", number: int64(d) + int64(cap(wake))}
	if wake == nil {
		about.number--
	}
	var woken atomic.Bool
	due := make(chan struct{})
	a.post(ctx, about, func() {
		// A sleep that has ended otherwise must leave no trace, since whether it began at all can be Go's choice.
		a.later(time.Duration(float64(max(d, shortestSleep))/(1+a.drift)), func() {
			if !woken.Load() && ctx.Err() == nil {
				a.after(0, func() { a.waking(func() { close(due) }) })
			}
		})
	})
	select {
	case <-ctx.Done():
		return false
	case <-a.gone:
		return false
	case <-due:
	case <-wake:
		woken.Store(true)
		about.what = "wake"
		a.awaitTurn(ctx, about)
		// Whether a second signal came before or after the first was taken is Go's choice.
		select {
		case <-wake:
		default:
		}
	}
	return ctx.Err() == nil && !watch.Closed(a.gone)
}

func (a *agent) LoadAssignment() (model.Assignment, bool, error) { return a.disk.assignment, true, nil }

func (a *agent) LoadGaveUp() (fencing.Epoch, error) { return a.disk.gaveUp, nil }

func (a *agent) SaveAssignment(next model.Assignment) error {
	a.post(a.life, topic{what: "save the grants"}, a.save)
	return a.write(context.Background(), "save the assignment", func() { a.disk.assignment = next })
}

func (a *agent) SaveGaveUp(epoch fencing.Epoch) error {
	return a.write(context.Background(), "give up", func() {
		a.tell(a.name, "gives up epoch %d", epoch)
		a.disk.gaveUp = epoch
	})
}

// serve runs a route's handler. The end of the caller's request reaches it only half of the time.
func (a *agent) serve(request context.Context, handler func(context.Context) (model.Report, error), reply func(model.Report, error)) {
	if a.chance(50) {
		request = a.life
	}
	a.requests++
	about := topic{what: "reply", number: a.requests}
	a.waking(func() {
		a.bridge.calls.Go(func() {
			ctx, cancel := context.WithCancel(request)
			defer cancel()
			defer context.AfterFunc(a.life, cancel)()
			report, err := handler(ctx)
			a.post(a.life, about, func() { reply(report, err) })
		})
	})
}
