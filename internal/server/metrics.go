package server

import (
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/provider/notify"
)

// measure takes what a scrape needs. It asks no other member and nothing of Raft's
// loops, and holds each lock only to copy one value.
func (s *server) measure() metrics.Server {
	current := s.state.Get()
	ready, _ := s.ready()
	found := metrics.Server{
		Member:  metrics.Member{Dir: s.dir, Ready: ready},
		Leading: s.leading.Load(), Stale: !s.current(), State: current, Probes: &s.probed,
		Leases: map[model.ServiceName]time.Duration{}, Breakers: map[model.ChannelName]notify.BreakerState{},
		Up: s.serversUp(current), View: func(name model.ServiceName) policy.View { return s.view(current, name) },
	}
	// A server that was current a moment ago and hears a majority is only waiting for an
	// election. Were it silent, each election would end every alert and start its clock again.
	electing := s.board.followedWithin(leaderlessAfter) && 2*len(found.Up) > len(current.Topology.Servers)
	found.Vouches = !found.Stale || electing
	if grantor := s.grantor.Load(); grantor != nil {
		for name := range current.Topology.Services {
			if current.Service(name).Leased() {
				found.Leases[name] = grantor.Last(name).LiveUntil.Sub(s.host.Now())
			}
		}
	}
	for name := range current.Topology.Notifications {
		if breaker, ok := s.breakers.Load(name); ok {
			found.Breakers[name] = breaker.(*notify.Breaker).State()
		}
	}
	return found
}

func (k probeKey) target() metrics.Target {
	target := metrics.Target{Service: k.service, Kind: metrics.ProbeTCP, Region: k.region, Node: k.node}
	switch {
	case k.node != "":
		target.Kind = metrics.ProbePostgres
	case k.query.URL != "":
		target.Kind = metrics.ProbePrometheus
	case k.url != "":
		target.Kind = metrics.ProbeHTTP
	}
	return target
}
