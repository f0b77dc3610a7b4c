package fencing

import "context"

// Fencer keeps a primary from taking writes by some means outside failoverd.
type Fencer interface {
	// Fence acts, and returns what it saw once that has taken effect. Every other
	// outcome is an error: that something cannot be reached or found proves nothing.
	// It makes one attempt, ends with ctx, and does no harm when repeated.
	Fence(ctx context.Context, order Order) (evidence string, err error)
	// Check says why Fence could not work now. It changes nothing.
	Check(ctx context.Context) error
}

// Order says which primary is to be fenced.
type Order struct {
	Service string `json:"service"`
	Region  string `json:"region"`
	// Node is empty for a service with no agents.
	Node Member `json:"node,omitempty"`
	// Epoch is the revoked one.
	Epoch Epoch  `json:"epoch"`
	Run   uint64 `json:"run"`
	// Announce must be called before a change, with what would undo it. If it fails,
	// as it does for a deposed leader, the fencer changes nothing.
	Announce func(ctx context.Context, undo string) error `json:"-"`
}
