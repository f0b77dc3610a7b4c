// Package observe probes, votes, and joins what every member says into a view of each service.
package observe

import (
	"sync"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Observations holds the latest word from each server and agent. None of it is
// replicated: everybody tells every server.
type Observations struct {
	Store *store.Store
	Peers *peers.Pool
	// Readiness returns the latest check of a service.
	Readiness func(model.ServiceName) policy.Checked

	services store.Signals

	mu           sync.Mutex
	observations map[model.MemberName]received[api.Observation]
	reports      map[model.MemberName]received[model.Report]
	swept        fencing.Instant
}

// Changed closes at the next report of a service's node, at a vote on it that has changed, and at each sweep.
func (o *Observations) Changed(service model.ServiceName) <-chan struct{} {
	return o.services.Next(service)
}

// sweepEvery is how often observations wake every service's loop, since time alone changes a view too.
const sweepEvery = 4 * store.Tick

type received[T any] struct {
	value T
	at    fencing.Instant
}

func (p received[T]) fresh(now fencing.Instant) bool {
	return p.at != 0 && now.Sub(p.at) < api.Freshness
}

// PutObservation takes a server's word, which may be this one's.
func (o *Observations) PutObservation(from model.MemberName, observation api.Observation) {
	o.mu.Lock()
	if o.observations == nil {
		o.observations = map[model.MemberName]received[api.Observation]{}
	}
	now, last := o.Store.Host.Now(), o.observations[from]
	o.observations[from] = received[api.Observation]{observation, now}
	sweep := !last.fresh(now) || now.Sub(o.swept) >= sweepEvery
	if sweep {
		o.swept = now
	}
	if observation.Leading {
		o.Store.HeardLeader(observation.Index, now)
	}
	o.mu.Unlock()
	for service, vote := range observation.Votes {
		if sweep || !sameVote(vote, last.value.Votes[service]) {
			o.services.Signal(service)
		}
	}
}

// PutReport takes an agent's word.
func (o *Observations) PutReport(from model.MemberName, report model.Report) {
	o.mu.Lock()
	if o.reports == nil {
		o.reports = map[model.MemberName]received[model.Report]{}
	}
	o.reports[from] = received[model.Report]{report, o.Store.Host.Now()}
	o.mu.Unlock()
	o.services.Signal(o.Store.Owners.Get()[from])
}

// From returns a server's latest word, and whether that is fresh.
func (o *Observations) From(from model.MemberName) (api.Observation, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.observations[from].value, o.observations[from].fresh(o.Store.Host.Now())
}

// View joins the observations and a state, leaving out what is stale or comes from an
// incarnation that is not admitted.
func (o *Observations) View(current *state.State, name model.ServiceName) policy.View {
	view, now := policy.NewView(current, name, o.Store.Clock.Now()), o.Store.Host.Now()
	if o.Store.Current() {
		view.Voters = o.Store.Host.Voters()
	}
	view.Checked = o.Readiness(name)
	o.mu.Lock()
	defer o.mu.Unlock()
	for server := range current.Topology.Servers {
		observation := o.observations[server]
		vote, ok := observation.value.Votes[name]
		if ok && observation.fresh(now) && vote.Epoch == view.Epoch && current.Admitted(server, observation.value.Incarnation) {
			view.Votes[server], view.Age = vote, max(view.Age, now.Sub(observation.at))
		} else if observation.fresh(now) && !current.Admitted(server, observation.value.Incarnation) {
			view.Strangers = append(view.Strangers, server)
		}
	}
	for node := range view.Spec.Nodes() {
		if report := o.reports[node]; report.fresh(now) && current.Admitted(node, report.value.Incarnation) {
			view.Reports[node], view.Age = report.value, max(view.Age, now.Sub(report.at))
		} else if report.fresh(now) {
			view.Strangers = append(view.Strangers, node)
		}
	}
	return view
}

// ServersUp lists those that are heard from, and this one first.
func (o *Observations) ServersUp(current *state.State) []model.MemberName {
	up := []model.MemberName{o.Store.Self}
	for _, other := range o.Peers.OtherServers(current) {
		if _, heard := o.From(other.Name); heard {
			up = append(up, other.Name)
		}
	}
	return up
}
