package metrics

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

var (
	serverLeader = family{"server_leader", "1 if the server leads.", []string{"member"}}
	serverIndex  = family{"server_state_index", "The Raft index of the last change in the server's state.", []string{"member"}}
	serverStale  = family{"server_stale", "1 if the server lacks a leader's current state.", []string{"member"}}
	leaseLeft    = family{"lease_remaining_seconds", "What is left of the primary's lease, by the last renewal that reached the server.",
		[]string{"member", "service"}}
	breakerState = family{"notification_breaker_state",
		"1 for the state of the leader's circuit breaker for a channel, and 0 for the others.", []string{"member", "channel", "state"}}

	serverUp = family{"server_up", "1 if a server of the topology is heard from.", []string{"server", "region"}}
	queued   = family{"notifications_queued", "The notifications that wait for a channel.", []string{"channel"}}
	failed   = family{"notification_channel_failed", "1 from when a channel fails or refuses a notification until it takes one.",
		[]string{"channel"}}

	proxyCopies     = family{"proxy_copies", "The running copies of a proxy that the server hears from.", []string{"proxy", "region"}}
	proxiedSessions = family{"service_proxy_sessions", "A service's sessions in all copies of a proxy.", []string{"service", "proxy"}}
	proxiedWaiting  = family{"service_proxy_waiting_clients", "A service's clients that wait for a session, in all copies of a proxy.",
		[]string{"service", "proxy"}}
)

// Server is what a server knows at one moment.
type Server struct {
	Member
	Leading, Stale bool
	State          *state.State
	Probes         *Probes
	// Leases has what is left of each.
	Leases   map[model.ServiceName]time.Duration
	Breakers map[model.ChannelName]model.BreakerState

	// Vouches is set if the server can speak for the cluster. Only then does the rest count.
	Vouches bool
	Up      []model.MemberName
	Proxies []summary.ProxyStatus
	View    func(model.ServiceName) policy.View
}

func (v Server) write(s *samples) {
	v.Member.write(s)
	s.flag(&serverLeader, v.Leading, v.name())
	s.flag(&serverStale, v.Stale, v.name())
	s.set(&serverIndex, float64(v.State.Index), v.name())
	v.Probes.write(s, v.name(), v.State.Topology)
	for service, left := range v.Leases {
		s.duration(&leaseLeft, max(0, left), v.name(), string(service))
	}
	for channel, now := range v.Breakers {
		for _, state := range model.BreakerStates {
			s.flag(&breakerState, state == now, v.name(), string(channel), string(state))
		}
	}
	if !v.Vouches {
		return
	}
	for name, server := range v.State.Topology.Servers {
		s.flag(&serverUp, slices.Contains(v.Up, name), string(name), string(server.Region))
	}
	for channel := range v.State.Topology.Notifications {
		s.set(&queued, float64(len(v.State.Outbox.Queues[channel])), string(channel))
		s.flag(&failed, v.State.Outbox.Failed[channel] != "", string(channel))
	}
	for name := range v.State.Topology.Services {
		view := v.View(name)
		writeService(s, view)
		writeBackups(s, view)
		writeHistory(s, view)
	}
	for _, proxy := range v.Proxies {
		writeProxy(s, proxy)
	}
}

func writeProxy(s *samples, proxy summary.ProxyStatus) {
	s.set(&proxyCopies, float64(len(proxy.Copies)), string(proxy.Name), string(proxy.Region))
	written := map[model.ServiceName]bool{}
	for _, listener := range proxy.Listen {
		if service := listener.Service; !written[service] {
			written[service] = true
			sessions, waiting := proxy.Load(service)
			s.set(&proxiedSessions, float64(sessions), string(service), string(proxy.Name))
			s.set(&proxiedWaiting, float64(waiting), string(service), string(proxy.Name))
		}
	}
}
