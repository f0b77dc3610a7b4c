package fencing

// Proof is the evidence that an epoch's holder takes no more writes. It names
// no successor.
type Proof struct {
	Epoch Epoch `json:"epoch"`
	// Confirmed lists grantors that have durably revoked the epoch and whose
	// last promise has run out.
	Confirmed []Member `json:"confirmed,omitempty"`
	// Surrendered is set if the holder itself stopped its database, saw every
	// process gone and durably gave the epoch up.
	Surrendered bool `json:"surrendered,omitempty"`
	// Assumed is a person's word that the database has stopped. It counts only
	// for suspended terms, and never in place of a lease that may be running.
	Assumed bool `json:"assumed,omitempty"`
}

// Holds reports whether the proof is complete under every version of the terms
// that the holder may be using.
func (p Proof) Holds(inUse []Terms) bool {
	if p.Surrendered {
		return true
	}
	for _, terms := range inUse {
		if vouched := terms.Suspended && p.Assumed; !vouched && !terms.deniedBy(p.Confirmed) {
			return false
		}
	}
	return len(inUse) > 0
}
