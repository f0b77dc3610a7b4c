package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
)

var (
	copySessions = family{"proxy_open_sessions", "Sessions of this copy of a proxy.", []string{"member", "service"}}
	copyWaiting  = family{"proxy_waiting_logins", "Clients of this copy that have no session yet.", []string{"member", "service"}}
	copyEpoch    = family{"proxy_epoch", "The epoch that this copy of a proxy follows.", []string{"member", "service"}}
	copyEvents   = family{
		"proxy_events_total",
		"Sessions carried and ended, clients refused, and commits in flight at a loss by their answer.",
		[]string{"member", "service", "outcome"},
	}
)

// ProxyOutcome is something that has happened to a client.
type ProxyOutcome string

// The outcomes.
const (
	SessionCarried  ProxyOutcome = "carried"
	SessionEnded    ProxyOutcome = "ended"
	ClientRefused   ProxyOutcome = "refused"
	CommitConfirmed ProxyOutcome = "committed"
	CommitDenied    ProxyOutcome = "not-committed"
	CommitUnknown   ProxyOutcome = "commit-unknown"
)

var proxyOutcomes = []ProxyOutcome{SessionCarried, SessionEnded, ClientRefused, CommitConfirmed, CommitDenied, CommitUnknown}

// ProxyEvent is what is counted.
type ProxyEvent struct {
	Service model.ServiceName
	Outcome ProxyOutcome
}

// Proxy is what one copy of a proxy knows at one moment.
type Proxy struct {
	Member
	Services []ProxyService
	Events   map[ProxyEvent]uint64
}

// ProxyService is its clients of one service.
type ProxyService struct {
	Name              model.ServiceName
	Epoch             fencing.Epoch
	Sessions, Waiting int
}

func (p Proxy) write(s *samples) {
	p.Member.write(s)
	for _, service := range p.Services {
		s.set(&copySessions, float64(service.Sessions), p.name(), string(service.Name))
		s.set(&copyWaiting, float64(service.Waiting), p.name(), string(service.Name))
		s.set(&copyEpoch, float64(service.Epoch), p.name(), string(service.Name))
		for _, outcome := range proxyOutcomes {
			s.out <- prometheus.MustNewConstMetric(s.describe(&copyEvents), prometheus.CounterValue,
				float64(p.Events[ProxyEvent{service.Name, outcome}]), p.name(), string(service.Name), string(outcome))
		}
	}
}
