package sim

import (
	"context"
	"errors"
	"time"

	"github.com/failoverd/failoverd/internal/agent/guard"
)

// guardModel stands for the guard. It takes a grant by the real one's rule.
type guardModel struct{ *agent }

func (g guardModel) Running() bool { return g.db.peek() != nil }

func (g guardModel) Status(context.Context) (guard.Status, error) {
	if p := g.db.peek(); p != nil {
		return guard.Status{Grant: p.grant, PostmasterPID: p.pid, Stopping: p.guardStopping}, nil
	}
	return guard.Status{}, guard.ErrNotRunning
}

var errStopping = errors.New("PostgreSQL is stopping")

func (g guardModel) Arm(ctx context.Context, offered guard.Grant) error {
	return g.do(ctx, "arm", g.callDelay, func() (err error) {
		switch p := g.db.running(); {
		case p == nil:
			return guard.ErrNotRunning
		case p.guardStopping:
			return errStopping
		default:
			p.grant, err = p.grant.Amend(offered, p.Now())
			return err
		}
	})
}

func (g guardModel) Stop(ctx context.Context, mode guard.StopMode) error {
	_, err := call(ctx, g.agent, topic{what: "stop " + string(mode)}, func(answer func(struct{}, error)) {
		g.after(g.callDelay(), func() {
			p := g.db.running()
			if p == nil {
				answer(struct{}{}, nil)
				return
			}
			p.guardStopping, p.exits = true, append(p.exits, func() { g.after(0, func() { answer(struct{}{}, nil) }) })
			if mode == guard.Fast {
				p.shutDown()
			} else {
				g.db.stop()
			}
		})
	})
	return err
}

func (g guardModel) Kill(ctx context.Context) error { return g.Stop(ctx, guard.Immediate) }

// callDelay is how long a call within the host takes.
func (h *host) callDelay() time.Duration {
	if h.has(slow) {
		return h.between(ms/10, 200*ms)
	}
	return h.between(ms/10, 2*ms)
}
