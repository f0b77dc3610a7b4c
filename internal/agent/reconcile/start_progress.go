package reconcile

import (
	"maps"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
)

// attempt is one postmaster's spell of taking no connections, and the service that followed it.
type attempt struct {
	postmaster int
	// seen is when it was last found running, and moved when work last changed.
	began, seen, moved fencing.Instant
	work               uint64
	// A spell that comes after service and does not lead to more is a stop, and no start that failed.
	afterService, served bool
}

// startProgress tells a primary that is slow to start or stop from one that hangs or keeps crashing.
type startProgress struct {
	attempt attempt
	// longest is how long any attempt has lasted that failed, with these parameters. A replay
	// that crashes at the same record every time is busy, but gets nowhere.
	longest    time.Duration
	parameters map[string]string
	// until is when it no longer counts as making progress, unless it makes more.
	until fencing.Instant
}

// observe takes in a pass that found a postmaster, or with 0 none, and how much work that had done.
func (h *startProgress) observe(p Pass, postmaster int, work uint64) {
	now, last := p.Found.Began, h.attempt
	serving, starting := p.Found.Phase == model.PhasePrimary, p.Found.Phase == model.PhaseStarting
	if postmaster != last.postmaster || (last.served && starting) {
		if last.postmaster != 0 && (last.served || !last.afterService) {
			h.longest, h.until = max(h.longest, last.seen.Sub(last.began)), 0
		}
		h.attempt = attempt{postmaster: postmaster, began: now, moved: now, work: work, afterService: postmaster == last.postmaster}
	}
	if !maps.Equal(h.parameters, p.Database.Parameters) {
		h.longest, h.parameters = 0, p.Database.Parameters
	}
	a := &h.attempt
	if a.seen, a.served = now, a.served || serving; work != a.work {
		a.work, a.moved = work, now
	}
	switch {
	case p.Found.Phase == model.PhaseFailed:
		h.until = 0
	case starting && postmaster != 0 && now.Sub(a.began) >= h.longest+h.longest/4:
		// The failover that follows needs time too.
		h.until = min(a.moved.Add(p.Failover.RestartBudget.Std()), a.began.Add((p.RTO - p.Failover.Lease).Std()))
	}
}

// forgive forgets the failures so far, once a primary has been healthy for a whole restart budget.
func (h *startProgress) forgive(now fencing.Instant) { h.longest, h.attempt.began = 0, now }
