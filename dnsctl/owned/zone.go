// Package owned makes a [dnsctl.Remote] of any DNS host that can compare and swap.
// It decides which records are a service's own, and which change is too late.
package owned

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/failoverd/failoverd/dnsctl"
)

// Store is a zone at a DNS host. Each call has a deadline of its own, and makes one attempt.
type Store interface {
	// Read returns all of a name's sets of the types, or an error: never a part of them.
	Read(ctx context.Context, name string, types ...Type) ([]Set, error)
	// Swap removes some sets and adds others, all or nothing. It fails unless
	// each to remove is there as given, and each to add is then missing.
	Swap(ctx context.Context, remove, add []Set) (ticket string, err error)
	// Routes reports whether a set may have a [Routing].
	Routes() bool
	// Settled and NameServers are those of [dnsctl.Remote].
	Settled(ctx context.Context, ticket string) (bool, error)
	NameServers(ctx context.Context) ([]string, error)
}

// Zone is a cluster's part of a zone. It is safe for concurrent use.
type Zone struct {
	Store
	name, cluster string
	// writing holds a token during a write, since hosts take one change to a zone at a time.
	writing chan struct{}
}

var _ dnsctl.Remote = (*Zone)(nil)

// New returns the provider of a zone.
func New(store Store, zone, cluster string) *Zone {
	return &Zone{store, Host(zone), cluster, make(chan struct{}, 1)}
}

// Apply implements [dnsctl.Provider].
func (z *Zone) Apply(ctx context.Context, change dnsctl.Change) error {
	outcome, err := z.Publish(ctx, change)
	pauses := backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: 2 * time.Second}
	for outcome.Ticket != "" {
		if settled, failure := z.Settled(ctx, outcome.Ticket); settled || failure != nil {
			return errors.Join(err, failure)
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return errors.Join(err, fmt.Errorf("the change %s is not yet in sync: %w", outcome.Ticket, ctx.Err()))
		}
	}
	return err
}

// Check implements [dnsctl.Remote].
func (z *Zone) Check(ctx context.Context, service string) error {
	_, err := z.readClaim(ctx, service)
	return err
}

// Publish implements [dnsctl.Remote]. It reads everything before it writes, so a
// read that fails changes nothing, and a write whose reply was lost is not repeated.
func (z *Zone) Publish(ctx context.Context, change dnsctl.Change) (dnsctl.Outcome, error) {
	held, err := z.readClaim(ctx, change.Service)
	if err == nil {
		err = z.admit(held, change)
	}
	if err != nil {
		return dnsctl.Outcome{}, err
	}
	p := plan{held: held, sums: map[string]string{}}
	if err := z.plan(ctx, &p, change); err != nil {
		return dnsctl.Outcome{}, err
	}
	outcome := dnsctl.Outcome{Owned: slices.Sorted(maps.Keys(p.sums)), Repaired: p.repaired, Fresh: len(held.sets) == 0}
	next := []Set{z.claimSet(change, p.sums)}
	// Hosts may keep a TTL of their own choice for the claim.
	if len(p.remove)+len(p.add) > 0 || digest(next, Set.allButTTL) != digest(held.sets, Set.allButTTL) {
		if outcome.Ticket, err = z.write(ctx, slices.Concat(held.sets, p.remove), slices.Concat(next, p.add)); err != nil {
			if now, unread := z.readClaim(ctx, change.Service); unread == nil && z.admit(now, change) != nil {
				return dnsctl.Outcome{}, z.admit(now, change)
			}
			return dnsctl.Outcome{}, fmt.Errorf("change the records: %w", err)
		}
	}
	if len(p.foreign) > 0 {
		return outcome, fmt.Errorf("%w: %s", dnsctl.ErrNotOwned, strings.Join(p.foreign, "; "))
	}
	return outcome, nil
}

func (z *Zone) write(ctx context.Context, remove, add []Set) (ticket string, err error) {
	select {
	case z.writing <- struct{}{}:
		defer func() { <-z.writing }()
		return z.Swap(ctx, remove, add)
	case <-ctx.Done():
		return "", fmt.Errorf("another change to the zone has not ended: %w", ctx.Err())
	}
}

// plan is the way from what the zone holds to a change.
type plan struct {
	held              claim
	sums              map[string]string
	remove, add       []Set
	repaired, foreign []string
}

func (z *Zone) plan(ctx context.Context, p *plan, change dnsctl.Change) error {
	listed := map[string]bool{}
	for _, record := range change.Records {
		name := Host(record.Name)
		wanted, err := setsOf(record)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", name, err)
		case listed[name]:
			return fmt.Errorf("%s is listed twice", name)
		case !strings.HasSuffix("."+name, "."+z.name):
			return fmt.Errorf("%s is outside the zone %s", name, z.name)
		case !z.Routes() && slices.ContainsFunc(wanted, func(set Set) bool { return set.Routing != Routing{} }):
			return fmt.Errorf("%s has weights, an alias or a fallback: %w", name, dnsctl.ErrUnsupported)
		}
		listed[name] = true
		found, err := z.Read(ctx, name, AddressTypes...)
		if err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
		p.point(name, found, wanted, record.TakeOver)
	}
	for _, name := range slices.Sorted(maps.Keys(p.held.sums)) {
		if listed[name] || slices.Contains(change.Spared, name) {
			continue
		}
		found, err := z.Read(ctx, name, AddressTypes...)
		if err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
		// Whoever has changed it since has a use for it.
		if digest(found, Set.content) == p.held.sums[name] {
			p.remove = append(p.remove, found...)
		}
	}
	return nil
}

// point gives a name the wanted sets, if it is the service's or may become so.
func (p *plan) point(name string, found, wanted []Set, takeOver bool) {
	written, own := p.held.sums[name]
	switch {
	case len(wanted) == 0:
		// An old answer is better than none.
		if own {
			p.sums[name] = written
		}
		return
	case !own && !takeOver && len(found) > 0 && digest(found, Set.allButTTL) != digest(wanted, Set.allButTTL):
		p.foreign = append(p.foreign, fmt.Sprintf("%s is %s", name, describe(found)))
		return
	}
	p.sums[name] = digest(wanted, Set.content)
	if is := digest(found, Set.content); own && is != written && is != p.sums[name] {
		p.repaired = append(p.repaired, fmt.Sprintf("%s was %s", name, describe(found)))
	}
	p.remove, p.add = append(p.remove, without(found, wanted)...), append(p.add, without(wanted, found)...)
}

// ReadBack is for a store whose host may report a success and drop a record.
func ReadBack(ctx context.Context, store Store, added []Set) error {
	for _, set := range added {
		found, err := store.Read(ctx, set.Name, set.Type)
		if err != nil {
			return fmt.Errorf("read %s back: %w", set.Name, err)
		}
		same := Set.content
		if set.Type == TXT {
			same = Set.allButTTL
		}
		if digest(found, same) != digest([]Set{set}, same) {
			return fmt.Errorf("the change was accepted, but %s is %s and not %s", set.Name, describe(found), describe([]Set{set}))
		}
	}
	return nil
}
