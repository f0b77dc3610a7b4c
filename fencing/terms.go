// Package fencing is the write lease: how a database's primary keeps the right
// to write, and how the control plane proves that it has lost it.
//
// A [Holder] renews its lease with [Grantor]s, and a [Proof] shows that no
// renewal can succeed any more and that the last one has run out. The package
// does no I/O and reads no clock: the caller passes the time in, saves what it
// is told to save, and carries the messages.
package fencing

import (
	"math"
	"slices"
	"time"
)

// Epoch counts a service's grants of the right to write. It only grows.
type Epoch uint64

// Member names a server or a database node.
type Member string

// Instant is a reading of one member's monotonic clock. Instants of different
// members cannot be compared.
type Instant time.Duration

// Forever is the deadline of a holder whose terms need no lease.
const Forever = Instant(math.MaxInt64)

// Add returns the instant d later.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Sub returns how long after earlier i is.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// TermsVersion orders the terms of one service.
type TermsVersion uint64

// Terms say who grants a service's lease and for how long.
type Terms struct {
	Version  TermsVersion `json:"version"`
	Servers  []Member     `json:"servers"`
	Standbys []Member     `json:"standbys"`
	// Lease is zero for a service with nothing to fail over to. Its holder
	// writes without renewing, so only a surrender can fence it.
	Lease time.Duration `json:"lease_nanoseconds"`
	// Suspended terms have no lease either. They let a database that is running
	// run on with nobody to renew for it, and they let none start.
	Suspended bool `json:"suspended,omitempty"`
}

// Leased reports whether the holder needs a lease to write.
func (t Terms) Leased() bool { return t.Lease > 0 }

// Grantors lists every member that the holder asks for promises.
func (t Terms) Grantors() []Member { return slices.Concat(t.Servers, t.Standbys) }

// grantedBy reports whether promises from these members make a lease: a
// majority of the servers, or all the standbys if there are any.
func (t Terms) grantedBy(members []Member) bool {
	allStandbys := len(t.Standbys) > 0 && count(t.Standbys, members) == len(t.Standbys)
	return t.serverMajority(members) || allStandbys
}

// deniedBy reports whether these members meet every set that grantedBy accepts.
func (t Terms) deniedBy(members []Member) bool {
	oneStandby := len(t.Standbys) == 0 || count(t.Standbys, members) > 0
	return t.Leased() && t.serverMajority(members) && oneStandby
}

func (t Terms) serverMajority(members []Member) bool {
	return count(t.Servers, members) > len(t.Servers)/2
}

func count(set, among []Member) int {
	n := 0
	for _, m := range set {
		if slices.Contains(among, m) {
			n++
		}
	}
	return n
}
