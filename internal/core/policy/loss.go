package policy

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// lossBound is the most writing time that promoting a standby can lose: from
// the moment up to which it has every commit to the latest possible end of the
// old lease. Both are by the holder's clock, so waiting does not make it grow.
func (v View) lossBound(node model.MemberName) *model.Duration {
	caughtUp := v.Reports[node].CaughtUp
	if caughtUp.IsZero() {
		return nil
	}
	return new(model.Duration(max(0, v.leaseEnd(caughtUp).Sub(caughtUp))))
}

// leaseEnd is the latest moment at which the holder can take a write, unless it renews.
// A stamp holds still while PostgreSQL is stopped, so a primary that has started
// again under that lease may be known to have been running after it.
func (v View) leaseEnd(running time.Time) time.Time {
	end := slices.MaxFunc([]time.Time{v.LastRenewal(), running, v.Unleased}, time.Time.Compare).Add(v.LongestLease())
	if holder := v.Reports[v.Holder]; holder.GaveUp >= v.Epoch && holder.Stamp.Before(end) {
		return holder.Stamp
	}
	return end
}

// LastRenewal is no earlier than the stamp of the last renewal that gave a lease.
func (v View) LastRenewal() time.Time {
	var stamps []time.Time
	for _, vote := range v.Votes {
		stamps = append(stamps, vote.Stamp)
	}
	majority := len(v.Cluster.Topology.Servers)/2 + 1
	if !v.Leased() || len(stamps) < majority {
		return v.Now
	}
	// A majority saw that renewal, so at least one of any other majority did.
	slices.SortFunc(stamps, time.Time.Compare)
	last := stamps[majority-1]
	// Or else every standby saw it, so any one of them bounds it.
	for _, terms := range v.Terms {
		stamps = nil
		for _, standby := range terms.Standbys {
			if stamp := v.Reports[standby].Stamp; !stamp.IsZero() {
				stamps = append(stamps, stamp)
			}
		}
		if len(terms.Standbys) == 0 {
			continue
		} else if len(stamps) == 0 {
			return v.Now
		}
		if stamp := slices.MinFunc(stamps, time.Time.Compare); stamp.After(last) {
			last = stamp
		}
	}
	return last
}
