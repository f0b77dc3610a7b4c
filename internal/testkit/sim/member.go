package sim

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/peer/lease"
)

// member is what a server and an agent have in common: an admission and a grantor.
type member struct {
	process
	incarnation model.Incarnation
	// grantor is nil until it is admitted.
	grantor         *lease.Grantor
	saving, unsaved bool
	admitted        bool
}

// join calls start once the member has a grantor. With no state file it must be admitted first.
func (m *member) join(role model.Role, admitted func(api.Admission), start func()) {
	resume := func() {
		m.catchUp()
		m.incarnation = m.disk.member.Incarnation
		m.grantor = m.newGrantor(func(now lease.Clock) *lease.Grantor {
			return lease.NewGrantor("", *m.disk.member, now, slog.New(slog.DiscardHandler))
		})
		m.grantor.Last(service)
		m.every(time.Second, m.save)
		start()
	}
	if m.disk.member != nil {
		resume()
		return
	}
	incarnation := model.Incarnation(fmt.Sprintf("%s-%d", m.name, m.random.Uint32()))
	m.apply(model.Identity{Role: role, Name: m.name}, incarnation, func(admission api.Admission) {
		admitted(admission)
		// The wait is by this host's clock.
		m.after(time.Duration(float64(admission.Wait)/(1+m.drift)), func() {
			m.disk.member = new(lease.Admitted(incarnation, admission))
			resume()
		})
	})
}

// apply asks for admission until it is given.
func (m *member) apply(who model.Identity, incarnation model.Incarnation, admitted func(api.Admission)) {
	if m.admitted {
		return
	}
	m.after(500*ms, func() { m.apply(who, incarnation, admitted) })
	topology := m.committed().Topology
	_, isServer := topology.Servers[m.name]
	_, isNode := topology.Services[service].Nodes()[m.name]
	if leader := m.raft.leader; leader != nil && (isServer || isNode) && !m.has(full) {
		m.send(&leader.process, func() {
			serve(leader, func(ctx context.Context) (api.Admission, error) { return leader.core.Admit(ctx, who, incarnation) },
				func(admission api.Admission) {
					leader.send(&m.process, func() {
						if !m.admitted {
							m.admitted = true
							admitted(admission)
						}
					})
				})
		})
	}
}

// save keeps the state file. A crash may come after the write and before the grantor hears of it.
func (m *member) save() {
	if m.saving {
		return
	}
	next, news := m.grantor.BeginSave()
	if m.unsaved = m.unsaved || news; !m.unsaved || m.has(full) {
		return
	}
	m.saving, m.unsaved = true, false
	m.after(m.diskDelay(), func() {
		m.disk.member = &next
		m.after(m.diskDelay(), func() {
			m.waking(func() { m.grantor.Saved(next) })
			m.saving = false
			m.save()
		})
	})
}

// revoke confirms once it may, unless the caller has gone.
func (m *member) revoke(ctx context.Context, epoch fencing.Epoch, confirm func()) {
	wait := m.grantor.TryRevoke(service, epoch)
	if m.save(); wait <= 0 {
		m.tell(m.name, "confirms that epoch %d is revoked", epoch)
		confirm()
	} else if ctx.Err() == nil {
		m.after(min(wait, 100*ms), func() { m.revoke(ctx, epoch, confirm) })
	}
}
