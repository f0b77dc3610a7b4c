package proxies

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/store"
)

// SettleWait is how long a run waits to learn what became of the sessions that it held.
const SettleWait = 2 * time.Second

// Hold has the proxies hold the sessions on a node that a run is about to stop, until release is called. It returns once
// no live copy has one in a transaction, or else after the service's drain time or when ctx ends.
func (r *Registry) Hold(ctx context.Context, run state.Run, node model.MemberName) (release func()) {
	topology := r.Store.Get().Topology
	if len(topology.ProxiesOf(run.Service)) == 0 {
		return func() {}
	}
	// The round is new each time, since a copy that was ready for an earlier attempt has let its sessions go on since.
	hold := api.ProxyHold{Run: run.ID, Service: run.Service, Node: node, Round: rand.Text()}
	r.asked.Update(func(asked *requests) bool {
		asked.holds = append(slices.Clip(asked.holds), hold)
		return true
	})
	r.await(ctx, run.Service, topology.Services[run.Service].Failover.DrainTime(), func() bool {
		return !slices.ContainsFunc(r.serving(run.Service), func(c running) bool { return !slices.Contains(c.Ready, hold) })
	})
	return func() {
		r.asked.Update(func(asked *requests) bool {
			asked.holds = keep(asked.holds, func(other api.ProxyHold) bool { return other != hold })
			return true
		})
	}
}

// await waits, for no longer than patience, for a condition on the copies of a service's proxies. Time alone ends a copy's life.
func (r *Registry) await(ctx context.Context, service model.ServiceName, patience time.Duration, done func() bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if reported := r.reported.Next(service); done() || !watch.Sleep(ctx, store.Tick, reported) {
			return
		}
	}
}

func (r *Registry) tally(run state.Run) (total api.SessionTally) {
	for _, c := range r.live(r.Store.Get().Topology.ProxiesOf(run.Service)...) {
		total = sum(total, c.Runs[run.ID])
	}
	return total
}

// Held adds to a line of a run's timeline how many sessions the run has held, if its service has proxies.
func (r *Registry) Held(run state.Run, line string) string {
	if len(r.Store.Get().Topology.ProxiesOf(run.Service)) == 0 {
		return line
	}
	return extend(line, sessions(r.tally(run).Held)+" held")
}

// Settled adds to a line of a run's timeline what became of the sessions, if its service has proxies. It waits up to [SettleWait].
func (r *Registry) Settled(ctx context.Context, run state.Run, line string) string {
	if len(r.Store.Get().Topology.ProxiesOf(run.Service)) == 0 {
		return line
	}
	var total api.SessionTally
	r.await(ctx, run.Service, SettleWait, func() bool {
		total = r.tally(run)
		return total.Pending == 0
	})
	return extend(line, describeTally(total))
}
