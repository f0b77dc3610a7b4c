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
	// Aliases has the hosted zone of each host name whose addresses are answered
	// in place of a CNAME.
	Aliases map[string]string
	// Fallback, if set, lets the provider move the name by its own health checks.
	Fallback *Fallback
	// TakeOver replaces the addresses that the name has, whoever put them there.
	TakeOver bool
}

// Fallback is answered in place of a record's one target, while that fails its
// check and the fallback passes its own.
type Fallback struct {
	Target string
	// Check and TargetCheck are the http:// URLs of the record's target and of the fallback.
	Check, TargetCheck string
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
	// Version orders the changes within an epoch.
	Version uint64
	Records []Record
	// Spared names have gone to another service, and are given up but not deleted.
	Spared []string
}

// Provider publishes records.
type Provider interface {
	// Apply makes the service's records exactly those of the change, and is
	// idempotent. It returns [ErrStaleEpoch] if it has applied a higher epoch.
	Apply(ctx context.Context, change Change) error
}

// Remote is a provider for one zone on somebody else's servers. Beside a service's
// records it keeps a TXT record of their names and their epoch, which every write
// compares and replaces in the same atomic change. No call is retried.
type Remote interface {
	// Provider's Apply is Publish, and then a wait until Settled.
	Provider
	// Publish writes what differs. If its error is [ErrNotOwned], it has written
	// the other records, and the outcome counts.
	Publish(ctx context.Context, change Change) (Outcome, error)
	// Settled reports whether the write with a ticket has reached all the zone's servers.
	Settled(ctx context.Context, ticket string) (bool, error)
	// NameServers returns the "host:port" of each authoritative server that it knows.
	NameServers(ctx context.Context) ([]string, error)
	// Check reads a service's TXT record, to show that the zone can be reached.
	Check(ctx context.Context, service string) error
}

// Outcome is what [Remote.Publish] found and did.
type Outcome struct {
	// Owned are the names that the service now has in the zone.
	Owned []string
	// Repaired describes each record that somebody else had changed.
	Repaired []string
	// Fresh is set if the service had no TXT record in the zone.
	Fresh bool
	// Ticket is set for a write that may still be on its way to the zone's servers.
	Ticket string
}

var (
	// ErrStaleEpoch refuses a change that a newer one has overtaken.
	ErrStaleEpoch = errors.New("the records belong to a newer epoch")
	// ErrNotOwned tells of a name that has somebody else's records, which are left alone.
	ErrNotOwned = errors.New("failoverd does not own the record")
	// ErrUnsupported refuses a kind of record that the provider does not have.
	ErrUnsupported = errors.New("the provider has no such kind of record")
)
