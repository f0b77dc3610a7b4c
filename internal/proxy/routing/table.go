// Package routing keeps what a proxy knows of who serves each service. It listens to every server, asks the agents when it hears
// none, and remembers across a restart.
package routing

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

// Table is all of that at one moment. Its readers must not modify it.
type Table struct {
	Proxy    model.Proxy
	Servers  map[model.MemberName]model.Address
	Services map[model.ServiceName]Service
	Surveys  []api.ProxySurvey
}

// Service is a route, and the holds on its nodes.
type Service struct {
	api.ProxyRoute
	Holds []api.ProxyHold
}

// HeldBy returns the run that is stopping a node, or zero.
func (s Service) HeldBy(node model.MemberName) model.RunID {
	if at := slices.IndexFunc(s.Holds, func(h api.ProxyHold) bool { return h.Node == node }); at >= 0 {
		return s.Holds[at].Run
	} else if node == s.Primary {
		return s.Draining
	}
	return 0
}

// Writable reports whether new sessions may go to the primary.
func (s Service) Writable() bool { return s.Primary != "" && !s.Revoked && s.HeldBy(s.Primary) == 0 }

// Readable reports whether a node is a standby within a lag that may take sessions.
func (s Service) Readable(node model.MemberName, maxLag time.Duration) bool {
	lag := s.Nodes[node].Lag
	return node != s.Primary && lag != nil && lag.Std() <= maxLag && s.HeldBy(node) == 0
}
