// Package dnsctl points a service's DNS names at the region that serves it.
//
// It defines the [Provider] that publishes records, with each implementation
// in a subpackage, and [Lookup], which checks what a server really answers.
package dnsctl

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/fencing"
)

// Record is one name and what it points at.
type Record struct {
	Name string
	TTL  time.Duration
	// Targets holds IP addresses or a single host name. It is empty while the
	// name has nowhere to point.
	Targets []string
	// Weights, if set, has one above zero for each target. Every answer then names
	// one target, in proportion, and there may be several host names.
	Weights []int
}

// Admits reports whether an answer is one that the record may give.
func (r Record) Admits(answer []string) bool {
	if len(r.Weights) > 0 {
		return len(answer) == 1 && slices.Contains(r.Targets, answer[0])
	}
	return slices.EqualFunc(answer, r.Targets, strings.EqualFold)
}

// Change is the whole set of a service's records as of one epoch.
type Change struct {
	Service string
	Epoch   fencing.Epoch
	Records []Record
}

// Provider publishes records.
type Provider interface {
	// Apply makes the service's records exactly those of the change, and is
	// idempotent. It returns [ErrStaleEpoch] if it has applied a higher epoch.
	Apply(ctx context.Context, change Change) error
}

// ErrStaleEpoch refuses a change that a newer one has overtaken.
var ErrStaleEpoch = errors.New("the records belong to a newer epoch")
