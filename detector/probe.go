// Package detector finds out whether a region works: probes, the history that
// turns their results into one server's vote, and the verdict of a majority.
package detector

import (
	"context"
	"errors"
)

// Probe is one check of something in a region.
type Probe interface {
	// Check returns nil if the target works. Every call opens a new
	// connection, as a new client would, unless probe.PostgresTarget.Reuse is set.
	Check(ctx context.Context) error
}

// ErrOverloaded marks the failure of a target that is alive but full. It counts
// towards [Degraded] and never towards [Down].
var ErrOverloaded = errors.New("overloaded")

// ErrRejected marks the failure of a probe that a working target has turned away. That
// is trouble with the probe's own login, so it counts as a success.
var ErrRejected = errors.New("the probe is turned away")
