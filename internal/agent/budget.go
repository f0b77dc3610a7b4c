package agent

import (
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// primary is what the supervisor remembers of a holder in one epoch.
type primary struct {
	epoch fencing.Epoch
	// asked is when the running server was told to promote.
	asked fencing.Instant
	// beat is when the last heartbeat began that was committed.
	beat    fencing.Instant
	lineage wal.Lineage
	// missedBeat is set if that could not use the table.
	missedBeat bool
	// unseen is since when the agent's own session has failed.
	unseen fencing.Instant
	// troubled is when the restart budget began to run, and well when the
	// present healthy spell did.
	troubled, well fencing.Instant
	trouble        string
	headway        headway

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
func (h *primary) hasWritten(p pass) bool { return p.Writing || h.lineage != nil }

// account runs the restart budget. Only staying healthy for a whole budget
// resets it, so a crash loop does not.
func (h *primary) account(p pass) {
	p.found.Lineage = h.lineage
	h.watch(p)
	switch began := p.found.began; p.found.Phase {
	case model.PhasePrimary:
		if h.well == 0 {
			h.well = began
		}
		if began.Sub(h.well) > p.Failover.RestartBudget.Std() {
			h.troubled = 0
			h.headway.forgive(began)
		}
		p.found.well = h.well
	case model.PhaseStopping, model.PhaseStopped, model.PhaseUnmanaged:
		// It was meant to stop.
		h.well, h.troubled, h.trouble, h.headway = 0, 0, "", headway{}
	case model.PhaseStarting, model.PhaseFailed:
		if h.troubled == 0 {
			h.troubled = began
		}
		if p.found.Phase == model.PhaseFailed {
			h.trouble = p.found.Detail
		} else if h.trouble != "" {
			p.found.Detail = "starting again after: " + h.trouble
		}
		h.well, p.found.troubled = 0, h.troubled
	default:
		// Waiting for a lease or replaying for a promotion is no fault of the database.
		if h.lineage == nil {
			h.troubled = 0
		}
	}
}

// watch finds out whether a holder that takes no connections is making progress.
func (h *primary) watch(p pass) {
	var postmaster int
	var work uint64
	if p.guarded != nil {
		if postmaster = p.guarded.PostmasterPID; p.found.Phase == model.PhaseStarting {
			work = guard.Work(postmaster)
		}
	}
	h.headway.observe(p, postmaster, work)
	p.found.progressing = h.headway.until
}
