package controller

import (
	"context"
	"sync"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/store"
)

// warmConnections calls a service's grantors once its holder has been silent for half
// a lease. A fence then finds its connections open, which saves two round trips.
func (c *Controller) warmConnections(ctx context.Context) {
	var calls sync.WaitGroup
	defer calls.Wait()
	// warmed is the last renewal before each silence that has been acted on.
	warmed := map[model.ServiceName]fencing.Instant{}
	for watch.Sleep(ctx, 4*store.Tick, nil) {
		current, grantor, silence := c.Store.Get(), c.Grantor(), false
		for name, service := range current.Services {
			if grantor == nil || !service.Leased() {
				continue
			}
			last := grantor.Last(name).At
			if last == warmed[name] || c.Store.Host.Now().Sub(last) < service.LongestLease()/2 {
				continue
			}
			warmed[name], silence = last, true
			for _, node := range service.LatestTerms().Standbys {
				calls.Go(func() {
					_, _ = peers.AskAgent[model.Report](ctx, c.Peers, node, api.RouteInspect, api.Empty{}, api.Freshness)
				})
			}
		}
		if silence {
			for _, other := range c.Peers.OtherServers(current) {
				calls.Go(func() {
					_, _ = peers.AskServer[api.Ping](ctx, c.Peers, other.Name, api.RoutePing, api.Empty{}, api.Freshness)
				})
			}
		}
	}
}
