package reconcile

import (
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// primary is what the reconciler remembers of a holder in one epoch.
type primary struct {
	epoch fencing.Epoch
	// asked is when the running server was told to promote.
	asked fencing.Instant
	// beat is when the last heartbeat began that was committed.
	beat    fencing.Instant
	lineage wal.Lineage
	// unreachable is since when the agent's own session has failed.
	unreachable fencing.Instant
	// troubled is when the restart budget began to run, and well when the
	// present healthy spell did.
	troubled, well fencing.Instant
	trouble        string
	startProgress  startProgress

	// ahead is the furthest that a standby is known to have replayed.
	ahead   wal.Position
	waited  fencing.Instant
	reach   reach
	reaches bool
	// draining is the run for which it was told to stop at drainBegan.
	draining   model.RunID
	drainBegan fencing.Instant
	following  following
	waiter     waiter
}

// hasWritten reports whether the holder has committed in this epoch, as the servers or this agent have seen.
func (h *primary) hasWritten(p Pass) bool { return p.Writing || h.lineage != nil }

// account runs the restart budget. Only staying healthy for a whole budget
// resets it, so a crash loop does not.
func (h *primary) account(p Pass, server Server) {
	p.Found.Lineage = h.lineage
	h.watch(p, server)
	switch began := p.Found.Began; p.Found.Phase {
	case model.PhasePrimary:
		if h.well == 0 {
			h.well = began
		}
		if began.Sub(h.well) > p.Failover.RestartBudget.Std() {
			h.troubled = 0
			h.startProgress.forgive(began)
		}
		p.Found.Well = h.well
	case model.PhaseStopping, model.PhaseStopped, model.PhaseUnmanaged:
		// It was meant to stop.
		h.well, h.troubled, h.trouble, h.startProgress = 0, 0, "", startProgress{}
	case model.PhaseStarting, model.PhaseFailed:
		if h.troubled == 0 {
			h.troubled = began
		}
		if p.Found.Phase == model.PhaseFailed {
			h.trouble = p.Found.Detail
		} else if h.trouble != "" {
			p.Found.Detail = "starting again after: " + h.trouble
		}
		h.well, p.Found.Troubled = 0, h.troubled
	default:
		// Waiting for a lease or replaying for a promotion is no fault of the database.
		if h.lineage == nil {
			h.troubled = 0
		}
	}
}

// watch finds out whether a holder that takes no connections is making progress.
func (h *primary) watch(p Pass, server Server) {
	var postmaster int
	var work uint64
	if p.Guarded != nil {
		if postmaster = p.Guarded.PostmasterPID; p.Found.Phase == model.PhaseStarting {
			work = server.Work(postmaster)
		}
	}
	h.startProgress.observe(p, postmaster, work)
	p.Found.Progressing = h.startProgress.until
}
