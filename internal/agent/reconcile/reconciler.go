// Package reconcile makes a node's PostgreSQL match its assignment. It decides when to
// initialize, start, promote, stop, clone and rejoin, and an [Instance] does the work.
package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// HeartbeatEvery is how often a primary commits one.
	HeartbeatEvery = time.Second
	// CallTimeout bounds a call to the guard or to PostgreSQL that does no work.
	CallTimeout = 5 * time.Second
	// RestartPause is the least time between two starts.
	RestartPause = time.Second
)

// pace is how long the reconciler rests after a pass that ended in a phase.
var pace = map[model.Phase]time.Duration{
	model.PhasePromoting: 10 * time.Millisecond,
	model.PhaseStopping:  time.Millisecond,
	model.PhaseStarting:  50 * time.Millisecond,
	model.PhasePrimary:   250 * time.Millisecond,
	model.PhaseStandby:   250 * time.Millisecond,
}

// World is what a reconciler acts on.
type World struct {
	Name        model.MemberName
	Assignments *leaseholder.Assignments
	Lease       *leaseholder.Holder
	Grantor     *lease.Grantor
	// Fault is the one that a drill has put on this host, if any.
	Fault *watch.Value[model.FaultKind]
	// IsCaretaker is set in the process that keeps a stopped agent's place.
	IsCaretaker bool
	// Wake has it look again at once.
	Wake     watch.Signal
	Log      *slog.Logger
	Clock    leaseholder.Clock
	Guard    leaseholder.Guard
	Instance Instance
	// InspectPeer returns a fresh report of another node, or an empty one.
	InspectPeer func(context.Context, model.Assignment, model.MemberName) model.Report
}

// Reconciler is the only loop that starts PostgreSQL or talks to it. Each pass
// looks at what is there and takes one step towards the assignment, so it can
// be interrupted anywhere.
type Reconciler struct {
	World
	// Findings are those of the last pass.
	Findings    watch.Value[Findings]
	Checkpoints Checkpoints
	restarts    watch.Value[restart]

	primary primary
	standby standby
	// silent is when the guard first failed to answer, and started when PostgreSQL was last started.
	silent, started fencing.Instant
	// stopping is set from when the reconciler asks PostgreSQL to stop until that has.
	stopping bool
	// mayStart is set if PostgreSQL is stopped by the reconciler's own doing.
	mayStart  bool
	rejoining rejoining
	cloning   cloning
	obstacles obstacles
}

// New returns a reconciler that has yet to look at its node.
func New(world World) *Reconciler {
	return &Reconciler{World: world, Checkpoints: Checkpoints{clock: world.Clock}}
}

// Run makes passes until ctx ends.
func (r *Reconciler) Run(ctx context.Context) {
	var checkpoints sync.WaitGroup
	defer checkpoints.Wait()
	checkpoints.Go(func() { r.Checkpoints.run(ctx, r.Instance) })
	defer r.Instance.Disconnect()
	for r.awaitLife(ctx) {
		a := r.Assignments.Get()
		p := Pass{Assignment: a, Found: &Findings{Report: model.Report{Epoch: a.Epoch}, Began: r.Clock.Now()}}
		passCtx, stop := r.untilRoleChanges(ctx, a)
		err := r.step(passCtx, &p)
		interrupted := passCtx.Err() != nil
		stop()
		if ctx.Err() != nil {
			return
		} else if interrupted {
			continue
		}
		if errors.Is(err, leaseholder.ErrNoLease) {
			_ = p.Is(model.PhaseWaiting, "%v", err)
		} else if err != nil {
			_ = p.Is(model.PhaseFailed, "%v", err)
		}
		r.Publish(p)
		rest, busy := pace[p.Found.Phase]
		if !busy {
			rest = 500 * time.Millisecond
		}
		if !r.Clock.Sleep(ctx, rest, r.Wake) {
			return
		}
	}
}

// awaitLife returns once the host runs, cut off or not.
func (r *Reconciler) awaitLife(ctx context.Context) bool {
	_, err := r.Fault.Until(ctx, func(kind model.FaultKind) bool { return kind == "" || kind == model.FaultIsolate })
	return err == nil
}

// untilRoleChanges interrupts a clone or a hung query that has become pointless.
func (r *Reconciler) untilRoleChanges(ctx context.Context, a model.Assignment) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		_, _ = r.Assignments.Until(ctx, func(next model.Assignment) bool {
			return next.Epoch != a.Epoch || (a.Holder == r.Name && next.Revoked != a.Revoked)
		})
		cancel()
	})
	return ctx, func() { cancel(); watcher.Wait() }
}

// Publish makes known what a pass has found so far.
func (r *Reconciler) Publish(p Pass) {
	if p.Holder == r.Name {
		r.primary.account(p, r.Instance)
		p.Found.Sync.Overridden = r.Instance.SyncOverrides().Undone
	} else if p.Found.Phase == model.PhaseStandby {
		p.Found.Well = cmp.Or(r.Findings.Get().Well, p.Found.Began)
	}
	r.Instance.Describe(p)
	r.noteWhoStopped(p)
	last := r.Findings.Get()
	if last.Phase != p.Found.Phase || (last.Detail != p.Found.Detail && last.Phase == model.PhaseFailed) {
		r.Log.Info("the node is "+string(p.Found.Phase), "epoch", p.Epoch, "detail", p.Found.Detail)
	}
	r.Findings.Set(*p.Found)
}

func (r *Reconciler) step(ctx context.Context, p *Pass) error {
	if r.primary.epoch != p.Epoch {
		if p.Ownership.Adopted > r.primary.epoch {
			// The standbys' earlier positions may be those of another database.
			r.primary.ahead = wal.Position{}
		}
		r.Instance.EndCatchUp()
		r.primary, r.Instance.SyncOverrides().Undone = primary{epoch: p.Epoch, ahead: r.primary.ahead}, false
	}
	if err := r.askGuard(ctx, p); err != nil {
		return err
	}
	if p.Guarded != nil && p.Guarded.Grant.Epoch == p.Epoch && p.Epoch > 0 {
		// An agent that restarts takes the lease up before anything that could fail or be slow.
		r.Lease.SetFit(p.Epoch)
	}
	if err := r.Instance.Locate(p.Database.Nodes[r.Name]); err != nil {
		return err
	}
	if p.Guarded == nil {
		r.stopping, r.obstacles.raising = false, ""
	}
	if handled, err := r.Instance.HandleOwnership(ctx, r, *p); handled {
		return err
	}
	switch {
	case p.Holder == r.Name && !r.Lease.Holds(p.Assignment):
		if err := r.Lease.Surrender(ctx, p.Epoch); err != nil {
			return err
		}
		return r.stayStopped(ctx, *p, "epoch %d is revoked", p.Epoch)
	case slices.Contains(p.Diverged, r.Name):
		return r.rejoin(ctx, *p)
	case p.Guarded != nil && p.Guarded.Grant.Epoch != 0 && (p.Guarded.Grant.Epoch != p.Epoch || p.Holder != r.Name):
		_ = p.Is(model.PhaseStarting, "stopping what ran in epoch %d", p.Guarded.Grant.Epoch)
		return r.Lease.StopAll(ctx, p.Assignment)
	case r.draining(*p):
		return r.drain(ctx, *p)
	case r.restarting(*p):
		return r.StopGently(ctx, *p, "stopping for a restart")
	case r.obstacles.raising != "":
		return r.StopGently(ctx, *p, "restarting with its primary's limits: "+r.obstacles.raising)
	case r.stopping:
		_ = p.Is(model.PhaseStopping, "ending a stop that is no longer wanted")
		return r.Lease.StopAll(ctx, p.Assignment)
	case p.Guarded != nil && p.Guarded.Stopping:
		return p.Is(model.PhaseStarting, "PostgreSQL is stopping")
	case p.Holder == r.Name && p.Guarded == nil:
		return r.startPrimary(ctx, *p)
	case p.Holder == r.Name:
		return r.runPrimary(ctx, *p)
	case p.Guarded == nil:
		return r.startStandby(ctx, *p)
	default:
		return r.runStandby(ctx, *p)
	}
}

func (r *Reconciler) askGuard(ctx context.Context, p *Pass) error {
	callCtx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	status, err := r.Guard.Status(callCtx)
	switch {
	case err == nil:
		p.Guarded = &status
	case !r.Guard.Running():
		r.Instance.Disconnect()
	case r.silent == 0:
		r.silent = p.Found.Began
		fallthrough
	case r.Clock.Now().Sub(r.silent) < 2*CallTimeout:
		return fmt.Errorf("the guard does not answer: %w", err)
	default:
		return errors.Join(errors.New("the guard did not answer and was ended"), r.Lease.StopAll(ctx, p.Assignment))
	}
	r.silent = 0
	return nil
}
