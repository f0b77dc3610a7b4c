// Package proxies is a server's side of the proxies: it gives them their routes, has them hold sessions for a planned stop, and
// keeps what they say of themselves. None of this is replicated, since every copy of a proxy talks to every server.
package proxies

import (
	"sync"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/routing"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Registry knows the running copies of each proxy, and what is asked of them.
type Registry struct {
	Store        *store.Store
	Router       *routing.Router
	Observations *observe.Observations

	// asked changes with each hold and survey. Its slices are replaced, never edited.
	asked watch.Value[requests]
	// reported is signalled for a service at each report of one of its proxies.
	reported store.Signals
	routes   routeCache

	mu      sync.Mutex
	copies  map[model.MemberName]map[string]running
	surveys map[string]*survey
}

// requests are what this server asks of proxies beyond following the routes.
type requests struct {
	holds   []api.ProxyHold
	surveys []api.ProxySurvey
}

// specOf finds a caller in the topology. Only a current state can say for sure that it is not there.
func (r *Registry) specOf(current *state.State, name model.MemberName) (model.Proxy, error) {
	spec, known := current.Topology.Proxies[name]
	switch {
	case known:
		return spec, nil
	case current.TopologyVersion == 0 || !r.Store.Current():
		return spec, model.Errorf(model.CodeUnavailable, "%s does not know %s, and has no current state from a leader", r.Store.Self, name)
	}
	return spec, model.Errorf(model.CodeForbidden, "the topology has no proxy %s; add it under proxies, and run: drctl apply", name)
}

// keep returns a new slice of the items that are wanted.
func keep[T any](items []T, wanted func(T) bool) (kept []T) {
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
