package fencing

import (
	"slices"
	"time"
)

// RenewalsPerLease is how often a holder begins a renewal within one lease.
const RenewalsPerLease = 10

// margin is how much earlier than its grantors a holder ends a lease: 2% for
// clocks that run at different rates, and 150 ms to stop PostgreSQL.
func margin(lease time.Duration) time.Duration { return lease/50 + 150*time.Millisecond }

// Holder keeps the lease of one epoch under one version of the terms. It is
// not safe for concurrent use.
type Holder struct {
	terms       Terms
	deadline    Instant
	surrendered bool
}

// Renewal is one round of asking the grantors. Rounds may overlap.
type Renewal struct {
	holder   *Holder
	began    Instant
	promised []Member
}

// NewHolder returns a holder that has no lease yet, unless the terms need none.
func NewHolder(terms Terms) *Holder {
	if !terms.Leased() {
		return &Holder{terms: terms, deadline: Forever}
	}
	return &Holder{terms: terms}
}

// Deadline is when the database must have stopped writing.
func (h *Holder) Deadline() Instant { return h.deadline }

// Begin starts a renewal. The caller reads now before it sends any request:
// a promise runs from when it was made, which cannot be earlier than that.
func (h *Holder) Begin(now Instant) *Renewal { return &Renewal{holder: h, began: now} }

// Surrender ends the lease for good. Promises still in flight no longer count.
func (h *Holder) Surrender() {
	h.surrendered = true
	h.deadline = 0
}

// Promised records a grantor's promise and reports whether it moved the deadline.
func (r *Renewal) Promised(by Member) bool {
	h := r.holder
	if !slices.Contains(r.promised, by) {
		r.promised = append(r.promised, by)
	}
	deadline := r.began.Add(h.terms.Lease - margin(h.terms.Lease))
	if h.surrendered || deadline <= h.deadline || !h.terms.grantedBy(r.promised) {
		return false
	}
	h.deadline = deadline
	return true
}
