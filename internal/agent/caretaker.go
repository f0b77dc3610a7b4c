package agent

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// A node that is stopping waits handoverStart for a switchover to begin, and handoverLimit for it to promote.
	handoverStart, handoverLimit = 3 * time.Second, 2 * time.Minute
	// followLimit is how long the caretaker of a former primary waits for it to come up as a standby.
	followLimit = 30 * time.Second
)

// caretaker is what sets the process that keeps a stopped agent's place apart from an agent. It runs
// the same loops, says in its reports that the agent is gone, and starts only what it has itself stopped.
type caretaker struct {
	began time.Time
	// hurry closes when PostgreSQL is to stop too.
	hurry <-chan struct{}
	// hurried and replaced are when it first saw that, and that the service had moved.
	hurried, replaced time.Time
	// untimed is set if it ends because PostgreSQL needs no lease.
	untimed bool
}

// RunCaretaker keeps the place of the agent that started it, from when that has gone until PostgreSQL
// can do without. The end of ctx says that PostgreSQL is about to be stopped, which leaves only a moment to move the service.
func RunCaretaker(ctx context.Context, dir nodedir.Dir, log *slog.Logger) error {
	if err := checkRole(dir); err != nil {
		return err
	} else if err := awaitSuccession(dir); err != nil {
		return err
	}
	for began := time.Now(); ; {
		n := newNode(dir, log)
		n.caretaker = &caretaker{began: began, hurry: ctx.Done()}
		if !n.loadAdmitted() || !n.needsCaretaker(ctx) {
			return nil
		}
		// A lease may have come back as the loops were ending, and would then be nobody's to renew.
		if err := n.run(context.WithoutCancel(ctx)); err != nil || !n.caretaker.untimed {
			return err
		}
	}
}

// departure is nothing for an agent, whose caretaker is nil.
func (c *caretaker) departure(a model.Assignment) model.Departure {
	if c == nil {
		return ""
	}
	select {
	case <-c.hurry:
		return model.NodeStopping
	default:
	}
	if time.Since(c.began) < a.CaretakerGrace() {
		return model.AgentAway
	}
	return model.AgentStopped
}

// awaitRelief returns when the caretaker has nothing left to do.
func (r *reporter) awaitRelief(ctx context.Context) {
	for watch.Sleep(ctx, 50*time.Millisecond, nil) {
		if why := r.relief(ctx); why != "" {
			r.log.Info("the caretaker ends", "because", why)
			return
		}
	}
}

func (r *reporter) relief(ctx context.Context) string {
	c, a, found := r.caretaker, r.assignments.Get(), r.findings.Get()
	hurried, moved, running := c.departure(a) == model.NodeStopping, a.Holder != r.name, r.underway.get().Run != 0
	if !hurried {
		c.hurried = time.Now()
	} else if c.hurried.IsZero() {
		c.hurried = c.began
	}
	if !moved || c.replaced.IsZero() {
		c.replaced = time.Now()
	}
	mayMove := !a.Paused && a.Failover.Mode == model.Automatic
	switch waited := time.Since(c.hurried); {
	case hurried && !moved && (waited > handoverLimit || (!running && (!mayMove || waited > handoverStart))):
		return "PostgreSQL is to stop, and the service has not moved"
	case moved && (hurried || time.Since(c.replaced) > followLimit):
		return "the service has moved"
	case found.Epoch != a.Epoch:
	case moved && (found.Phase == model.PhaseStandby || slices.Contains(a.Diverged, r.name)):
		return "the service has moved"
	case found.byHand, a.Ownership.Released, found.Phase == model.PhaseFailed && !r.guard.Running():
		return "there is no PostgreSQL to look after"
	case !running && a.Length == 0 && r.tenure.holds(a) && r.untimed(ctx, a):
		c.untimed = true
		return "PostgreSQL runs on with no lease"
	}
	return ""
}
