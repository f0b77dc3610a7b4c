package node

import (
	"context"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	// HandoverStart is how long a node that is stopping waits for a switchover to begin.
	HandoverStart = 3 * time.Second
	// HandoverLimit is how long it waits for that to promote.
	HandoverLimit = 2 * time.Minute
	// followLimit is how long the caretaker of a former primary waits for it to come up as a standby.
	followLimit = 30 * time.Second
)

// Caretaker is what sets the process that keeps a stopped agent's place apart from an agent. It runs
// the same loops, says in its reports that the agent is gone, and starts only what it has itself stopped.
type Caretaker struct {
	Began time.Time
	// Hurry closes when PostgreSQL is to stop too.
	Hurry <-chan struct{}
	// hurried and replaced are when it first saw that, and that the service had moved.
	hurried, replaced time.Time
	// Untimed is set if it ends because PostgreSQL needs no lease.
	Untimed bool
}

// departure is nothing for an agent, whose caretaker is nil.
func (c *Caretaker) departure(a model.Assignment) model.Departure {
	if c == nil {
		return ""
	}
	select {
	case <-c.Hurry:
		return model.NodeStopping
	default:
	}
	if time.Since(c.Began) < a.CaretakerGrace() {
		return model.AgentAway
	}
	return model.AgentStopped
}

// awaitRelief returns when the caretaker has nothing left to do.
func (n *Node) awaitRelief(ctx context.Context) {
	for n.Clock.Sleep(ctx, 50*time.Millisecond, nil) {
		if why := n.relief(ctx); why != "" {
			n.Log.Info("the caretaker ends", "because", why)
			return
		}
	}
}

func (n *Node) relief(ctx context.Context) string {
	c, a, found := n.Caretaker, n.Assignments.Get(), n.Reconciler.Findings.Get()
	hurried, moved, running := c.departure(a) == model.NodeStopping, a.Holder != n.Name, n.Underway.Get().Run != 0
	if !hurried {
		c.hurried = time.Now()
	} else if c.hurried.IsZero() {
		c.hurried = c.Began
	}
	if !moved || c.replaced.IsZero() {
		c.replaced = time.Now()
	}
	mayMove := !a.Paused && a.Failover.Mode == model.Automatic
	switch waited := time.Since(c.hurried); {
	case hurried && !moved && (waited > HandoverLimit || (!running && (!mayMove || waited > HandoverStart))):
		return "PostgreSQL is to stop, and the service has not moved"
	case moved && (hurried || time.Since(c.replaced) > followLimit):
		return "the service has moved"
	case found.Epoch != a.Epoch:
	case moved && (found.Phase == model.PhaseStandby || slices.Contains(a.Diverged, n.Name)):
		return "the service has moved"
	case found.ByHand, a.Ownership.Released, found.Phase == model.PhaseFailed && !n.Guard.Running():
		return "there is no PostgreSQL to look after"
	case !running && a.Length == 0 && n.Lease.Holds(a) && untimed(ctx, a, n.Guard):
		c.Untimed = true
		return "PostgreSQL runs on with no lease"
	}
	return ""
}

// NeedsCaretaker reports whether a primary would be stopped, or stay stopped, for want of an agent.
func NeedsCaretaker(ctx context.Context, name model.MemberName, a model.Assignment, guard leaseholder.Guard) bool {
	return a.Holder == name && !a.Ownership.Released && (a.Draining != 0 || (guard.Running() && !untimed(ctx, a, guard)))
}

// untimed reports whether PostgreSQL runs with no timer, under terms that call for none.
func untimed(ctx context.Context, a model.Assignment, guard leaseholder.Guard) bool {
	if a.Terms.Leased() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	status, err := guard.Status(ctx)
	return err == nil && status.Grant.Deadline == fencing.Forever
}
