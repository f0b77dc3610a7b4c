//go:build linux

package proxy

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/platform/version"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/proxy/routing"
)

// gatherFor keeps a hundred sessions that are held at once from making a hundred reports.
const gatherFor = 5 * time.Millisecond

func (p *process) describe() api.ProxyReport {
	report := api.ProxyReport{Copy: p.copy, Version: version.Get().Version, Leaving: p.leaving.Load(), Troubles: p.front.troubles()}
	p.sessions.Describe(&report)
	return report
}

// report tells every server what this copy is doing, and answers their surveys.
func (p *process) report(ctx context.Context) {
	var latest watch.Value[api.ProxyReport]
	latest.Set(p.describe())
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() {
		surveys := func(table routing.Table) []api.ProxySurvey { return table.Surveys }
		watch.Each(ctx, &p.routes.Table, surveys, func(ctx context.Context, survey api.ProxySurvey) {
			answer := p.sessions.Survey(ctx, survey)
			answer.Copy = p.copy
			watch.AtOnce(p.routes.Servers(p.routes.Table.Get()), func(_ int, server api.Endpoint) error {
				peer := p.routes.Server(server)
				defer peer.Close()
				return tell(ctx, peer, api.RouteProxyAnswer, answer)
			})
		})
	})
	loops.Go(func() {
		watch.Each(ctx, &p.routes.Table, p.routes.Servers, func(ctx context.Context, server api.Endpoint) {
			peer := p.routes.Server(server)
			defer peer.Close()
			for ctx.Err() == nil {
				report, changed := latest.Watch()
				if tell(ctx, peer, api.RouteProxyReport, report) != nil {
					changed = nil
				}
				watch.Sleep(ctx, api.ProxyWait, changed)
			}
		})
	})
	for watch.Sleep(ctx, api.ProxyWait, p.sessions.News) {
		report := p.describe()
		latest.Update(func(last *api.ProxyReport) bool {
			urgent := !reflect.DeepEqual(last.Ready, report.Ready) || !reflect.DeepEqual(last.Runs, report.Runs)
			*last = report
			return urgent
		})
		watch.Sleep(ctx, gatherFor, nil)
	}
}

func tell[In any](ctx context.Context, server *api.Peer, route api.Route, news In) error {
	ctx, cancel := context.WithTimeout(ctx, api.Freshness)
	defer cancel()
	_, err := api.Call[api.Empty](ctx, server, route, news)
	return err
}
