package fencing

import "time"

// Memory is what a grantor must still know after a restart.
type Memory struct {
	// Revoked is the highest epoch that it will never promise again.
	Revoked Epoch `json:"revoked"`
	// Length is the longest promise that it may have made.
	Length time.Duration `json:"length_nanoseconds"`
}

// Grantor makes and revokes promises for one service. It is not safe for
// concurrent use.
//
// Its decisions rest on both what it wants to remember and what is known to be
// on disk, so that saving can happen away from the path that answers renewals.
type Grantor struct {
	wanted Memory
	saved  Memory
	until  Instant
}

// NewGrantor returns a grantor that resumes from saved. It cannot know when it
// last promised, so it assumes that it has just done so.
func NewGrantor(saved Memory, now Instant) *Grantor {
	return &Grantor{wanted: saved, saved: saved, until: now.Add(saved.Length)}
}

// Promise undertakes not to confirm a revocation for length, or refuses.
func (g *Grantor) Promise(epoch Epoch, length time.Duration, now Instant) bool {
	if epoch <= g.wanted.Revoked || length <= 0 || length > min(g.wanted.Length, g.saved.Length) {
		return false
	}
	g.until = max(g.until, now.Add(length))
	return true
}

// Revoke refuses every epoch up to and including epoch from now on.
func (g *Grantor) Revoke(epoch Epoch) { g.wanted.Revoked = max(g.wanted.Revoked, epoch) }

// Revoked returns the highest epoch that the grantor refuses.
func (g *Grantor) Revoked() Epoch { return g.wanted.Revoked }

// SetLength sets the longest lease that the service's terms ask for.
func (g *Grantor) SetLength(length time.Duration) { g.wanted.Length = length }

// BeginSave returns the memory to write and whether it differs from what is on
// disk. Once it is durable, pass it to [Grantor.Saved]. Saves must not overlap.
func (g *Grantor) BeginSave(now Instant) (Memory, bool) {
	next := g.wanted
	// A shorter length must wait for the longer promises that are still running.
	if next.Length < g.saved.Length && g.until > now.Add(next.Length) {
		next.Length = g.saved.Length
	}
	changed := next != g.saved
	// While the write is under way the disk may hold either length.
	g.saved.Length = min(g.saved.Length, next.Length)
	return next, changed
}

// Saved records that memory is durable.
func (g *Grantor) Saved(memory Memory) { g.saved = memory }

// ConfirmsAt returns the instant from which the grantor may confirm that epoch
// is revoked. It is false until the revocation is durable.
func (g *Grantor) ConfirmsAt(epoch Epoch) (Instant, bool) {
	return g.until, g.saved.Revoked >= epoch
}
