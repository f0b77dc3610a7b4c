package agent

import (
	"cmp"
	"context"
	"errors"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/peer/transport"
	"github.com/failoverd/failoverd/internal/platform/durable"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// errNoLease means that the node may not write just now.
var errNoLease = errors.New("waiting for the lease")

// tenure is the node's right to write.
type tenure struct {
	*node
	// began anchors the clock of stamps, which never steps while the agent runs.
	began    time.Time
	standing watch.Value[standing]
	grant    watch.Value[guard.Grant]
	progress watch.Value[progress]
	// gate orders what lets PostgreSQL write against a surrender.
	gate   sync.Mutex
	spares spares
}

type standing struct {
	// fit is the epoch for which the node's data was found good.
	fit fencing.Epoch
	// abandoned is the highest epoch that the node no longer uses, and gaveUp
	// the highest for which that is on disk with every process gone.
	abandoned, gaveUp fencing.Epoch
}

type progress struct {
	lease.Progress
	// stopped holds the stamp still while the primary takes no connections.
	stopped bool
}

func newTenure(n *node) (*tenure, error) {
	t := &tenure{node: n, began: time.Now()}
	gaveUp, _, err := durable.Load[fencing.Epoch](t.gaveUpFile(), gaveUpFormat)
	t.standing.Set(standing{abandoned: gaveUp, gaveUp: gaveUp})
	return t, err
}

func (t *tenure) gaveUpFile() string { return filepath.Join(t.dir.StateDir(), nodedir.GaveUpFile) }

func (t *tenure) stamp() time.Time { return t.began.Round(0).Add(time.Since(t.began)) }

func (t *tenure) currentProgress() lease.Progress {
	p := t.progress.Get()
	if !p.stopped {
		p.Stamp = t.stamp()
	}
	return p.Progress
}

func (t *tenure) setStopped(stopped bool) {
	t.progress.Update(func(p *progress) bool {
		if stopped && !p.stopped {
			p.Stamp = t.stamp()
		}
		p.stopped = stopped
		return false
	})
}

func (t *tenure) setFlushed(position wal.Position, at time.Time) {
	t.progress.Update(func(p *progress) bool { p.Flushed, p.FlushedAt = position, at; return false })
}

// setFit starts the renewals of an epoch, or with zero stops them.
func (t *tenure) setFit(epoch fencing.Epoch) {
	t.standing.Update(func(s *standing) bool {
		changed := s.fit != epoch
		s.fit = epoch
		return changed
	})
}

// holds reports whether the assignment's epoch is this node's to use.
func (t *tenure) holds(a model.Assignment) bool {
	return a.Holder == t.name && a.Incarnation == t.member.Incarnation && a.Epoch > max(a.Revoked, t.standing.Get().abandoned)
}

// withLease runs an action that lets PostgreSQL write. No surrender can finish
// between its check of the lease and the action's end.
func (t *tenure) withLease(a model.Assignment, action func(guard.Grant) error) error {
	t.gate.Lock()
	defer t.gate.Unlock()
	grant := t.grant.Get()
	// Under suspended terms a person may have vouched that PostgreSQL has stopped, and another node may be the primary.
	if a.Terms.Suspended || !t.holds(a) || grant.Epoch != a.Epoch || grant.Terms != a.Terms.Version || grant.Deadline <= monotonic.Now().Add(a.Terms.Lease/4) {
		return errNoLease
	}
	return action(grant)
}

// renew keeps a lease on the assignment's terms. Earlier terms are renewed too
// until the new ones have given a lease, so that a change never costs an outage.
func (t *tenure) renew(ctx context.Context) {
	type key struct {
		epoch fencing.Epoch
		terms fencing.TermsVersion
	}
	var holders sync.WaitGroup
	defer holders.Wait()
	running := map[key]context.CancelFunc{}
	for ctx.Err() == nil {
		a, assigned := t.assignments.Watch()
		standing, stood := t.standing.Watch()
		grant, granted := t.grant.Watch()
		struck, strikes := t.struck.Watch()
		wanted := t.holds(a) && standing.fit == a.Epoch && struck == ""
		for k, cancel := range running {
			if !wanted || k.epoch != a.Epoch || (grant.Epoch == k.epoch && grant.Terms > k.terms) {
				cancel()
				delete(running, k)
			}
		}
		// An agent that has a lease keeps it. It may have started PostgreSQL after a person saw that stopped.
		keeps := a.Terms.Suspended && t.caretaker == nil && grant.Epoch == a.Epoch && grant.Terms < a.Terms.Version
		if k := (key{a.Epoch, a.Terms.Version}); wanted && !keeps && running[k] == nil {
			holderCtx, cancel := context.WithCancel(ctx)
			running[k] = cancel
			holders.Go(func() { t.holder(a).Renew(holderCtx) })
		}
		select {
		case <-ctx.Done():
		case <-assigned:
		case <-stood:
		case <-strikes:
		case <-granted:
		}
	}
}

func (t *tenure) holder(a model.Assignment) lease.Holder {
	return lease.Holder{
		Formation: t.member.Formation, Service: a.Service, Epoch: a.Epoch, Terms: a.Terms,
		Now: monotonic.Now, Progress: t.currentProgress,
		Dial: func(ctx context.Context, name model.MemberName) (net.Conn, error) {
			if conn := t.spares.take(name); conn != nil {
				return conn, nil
			}
			return t.dial(ctx, a, name)
		},
		Extended: func(deadline fencing.Instant) {
			t.extend(guard.Grant{Epoch: a.Epoch, Terms: a.Terms.Version, Deadline: deadline})
		},
	}
}

func (t *tenure) dial(ctx context.Context, a model.Assignment, grantor model.MemberName) (net.Conn, error) {
	peer, address := model.Identity{Role: model.RoleAgent, Name: grantor}, a.Database.Nodes[grantor].Address
	if server := cmp.Or(t.assignments.Get().Servers[grantor], a.Servers[grantor]); server != "" {
		peer.Role, address = model.RoleServer, server
	}
	return transport.Dial(ctx, t.dir.Credentials, peer, address, transport.Lease)
}

func (t *tenure) keepSpares(ctx context.Context) {
	t.spares.keep(ctx, &t.assignments.Value, func(ctx context.Context, server model.MemberName) (net.Conn, error) {
		return t.dial(ctx, t.assignments.Get(), server)
	})
}

func (t *tenure) extend(next guard.Grant) {
	var old guard.Grant
	t.grant.Update(func(grant *guard.Grant) bool {
		// The versions of the terms grow across epochs.
		if old = *grant; next.Terms < old.Terms {
			return false
		}
		*grant = next
		return true
	})
	if next.Terms > old.Terms || old.Deadline < monotonic.Now() {
		t.wake()
	}
}

// arm passes each new deadline to the guard. A failure needs no handling: the
// guard keeps the deadline that it has, and the supervisor sees the outcome.
func (t *tenure) arm(ctx context.Context) {
	for ctx.Err() == nil {
		grant, granted := t.grant.Watch()
		if grant.Epoch > t.standing.Get().abandoned {
			callCtx, cancel := context.WithTimeout(ctx, time.Second)
			_ = t.guard.Arm(callCtx, grant)
			cancel()
		}
		select {
		case <-ctx.Done():
		case <-granted:
		}
	}
}
