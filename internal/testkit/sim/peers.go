package sim

import (
	"context"
	"errors"
	"time"

	"github.com/failoverd/failoverd/internal/agent/node"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/peer/lease"
)

// peers carries an agent's calls to the other members.
type peers struct{ *agent }

const keepAlive = 30 * time.Second

var errUnreachable = errors.New("no connection")

// exchange carries one call to a host's server or agent, and its reply back.
func exchange[T any](from *process, to *host, answer func(T, error), handle func(m *member, reply func(T, error))) {
	fail := func() { answer(*new(T), errUnreachable) }
	// A call that is lost mostly times out soon, and may hang until TCP gives up.
	lost := func() {
		if from.chance(90) {
			from.after(from.between(200*ms, 3*time.Second), fail)
		}
	}
	switch m := to.running(); {
	case (m == nil || m.grantor == nil) && from.connected(to):
		from.after(2*from.delay(to), fail)
	case m == nil || m.grantor == nil, !from.send(&m.process, func() {
		handle(m, func(value T, err error) {
			if !m.send(from, func() { answer(value, err) }) {
				lost()
			}
		})
	}):
		lost()
	}
}

func (p peers) Inspect(ctx context.Context, _ model.Assignment, name model.MemberName) model.Report {
	report, _ := call(ctx, p.agent, topic{what: "inspect", whom: name}, func(answer func(model.Report, error)) {
		exchange(&p.process, p.world.host(name), answer, func(m *member, reply func(model.Report, error)) {
			m.handle(ctx, api.RouteInspect.Path, api.Revocation{}, reply)
		})
	})
	return report
}

// link is an agent's way to one other member.
type link struct {
	*agent
	to *host
}

func (p peers) Link(_ model.Assignment, grantor model.MemberName) lease.Link {
	return link{p.agent, p.world.host(grantor)}
}

func (p peers) Server(at api.Endpoint) node.Server { return link{p.agent, p.world.host(at.Name)} }

func (link) Close() {}

func (l link) Ask(ctx context.Context, r lease.Request, timeout time.Duration, _ int) bool {
	promised, _ := ask(ctx, &l.process, topic{"renew", l.to.name, int64(r.Remaining + r.Lease)}, func(answer func(bool, error)) {
		l.after(timeout, func() { answer(false, nil) })
		if m := l.to.running(); m != nil && m.grantor != nil {
			l.send(&m.process, func() {
				if m.grantor.Promise(l.name, r) {
					m.send(&l.process, func() { answer(true, nil) })
				}
			})
		}
	})
	return promised
}

// Report also gives the server the chance to answer a poll, as TCP would once a link is back.
func (l link) Report(ctx context.Context, report model.Report) (model.Underway, error) {
	return call(ctx, l.agent, topic{what: "report", whom: l.to.name}, func(answer func(model.Underway, error)) {
		exchange(&l.process, l.to, answer, func(m *member, reply func(model.Underway, error)) {
			s := m.server
			s.change(func() { s.core.Reported(l.name, report) })
			s.assign(l.host)
			reply(s.underway(), nil)
		})
	})
}

// poll is a request for an assignment that is later than a version.
type poll struct {
	after  uint64
	answer func(*api.Assigned, error)
}

func (l link) Assignment(ctx context.Context, after uint64) (*api.Assigned, error) {
	return call(ctx, l.agent, topic{what: "poll", whom: l.to.name}, func(answer func(*api.Assigned, error)) {
		l.polls[l.to.name] = poll{after, answer}
		l.after(api.AssignmentWait, func() { answer(nil, nil) })
		if s := l.to.server; s != nil {
			l.send(&s.process, func() { s.assign(l.host) })
		}
	})
}
