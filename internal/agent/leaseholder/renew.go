package leaseholder

import (
	"context"
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/peer/lease"
)

// Run renews the lease and arms the guard until ctx ends.
func (h *Holder) Run(ctx context.Context) {
	var arming sync.WaitGroup
	defer arming.Wait()
	arming.Go(func() { h.arm(ctx) })
	h.renew(ctx)
}

// renew keeps a lease on the assignment's terms. Earlier terms are renewed too
// until the new ones have given a lease, so that a change never costs an outage.
func (h *Holder) renew(ctx context.Context) {
	type key struct {
		epoch fencing.Epoch
		terms fencing.TermsVersion
	}
	var holders sync.WaitGroup
	defer holders.Wait()
	running := map[key]context.CancelFunc{}
	for ctx.Err() == nil {
		a, assigned := h.world.Assignments.Watch()
		epochs, moved := h.epochs.Watch()
		grant, granted := h.grant.Watch()
		fault, faulted := h.world.Fault.Watch()
		wanted := h.Holds(a) && epochs.fit == a.Epoch && fault == ""
		for k, cancel := range running {
			if !wanted || k.epoch != a.Epoch || (grant.Epoch == k.epoch && grant.Terms > k.terms) {
				cancel()
				delete(running, k)
			}
		}
		// An agent that has a lease keeps it. It may have started PostgreSQL after a person saw that stopped.
		keeps := a.Terms.Suspended && !h.world.IsCaretaker && grant.Epoch == a.Epoch && grant.Terms < a.Terms.Version
		if k := (key{a.Epoch, a.Terms.Version}); wanted && !keeps && running[k] == nil {
			holderCtx, cancel := context.WithCancel(ctx)
			running[k] = cancel
			holders.Go(func() { h.renewer(a).Renew(holderCtx) })
		}
		select {
		case <-ctx.Done():
		case <-assigned:
		case <-moved:
		case <-faulted:
		case <-granted:
		}
	}
}

func (h *Holder) renewer(a model.Assignment) lease.Holder {
	return lease.Holder{
		Formation: h.world.Member.Formation, Service: a.Service, Epoch: a.Epoch, Terms: a.Terms,
		Now: h.world.Clock.Now, Sleep: h.world.Clock.Sleep, Progress: h.Progress,
		Link: func(grantor model.MemberName) lease.Link { return h.world.Link(a, grantor) },
		Extended: func(deadline fencing.Instant) {
			h.extend(guard.Grant{Epoch: a.Epoch, Terms: a.Terms.Version, Deadline: deadline})
		},
	}
}

func (h *Holder) extend(next guard.Grant) {
	var old guard.Grant
	h.grant.Update(func(grant *guard.Grant) bool {
		// The versions of the terms grow across epochs.
		if old = *grant; next.Terms < old.Terms {
			return false
		}
		*grant = next
		return true
	})
	if next.Terms > old.Terms || old.Deadline < h.world.Clock.Now() {
		h.world.Wake.Raise()
	}
}

// arm passes each new deadline to the guard. A failure needs no handling: the
// guard keeps the deadline that it has, and the reconciler sees the outcome.
func (h *Holder) arm(ctx context.Context) {
	for ctx.Err() == nil {
		grant, granted := h.grant.Watch()
		if grant.Epoch > h.epochs.Get().abandoned {
			callCtx, cancel := context.WithTimeout(ctx, time.Second)
			_ = h.world.Guard.Arm(callCtx, grant)
			cancel()
		}
		select {
		case <-ctx.Done():
		case <-granted:
		}
	}
}
