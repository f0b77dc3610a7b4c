package drills

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/routing"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Watcher is this server's part as a drill's client. It is not the leader's, so
// that it goes on through an election.
type Watcher struct {
	Dir   nodedir.Dir
	Store *store.Store

	mu sync.Mutex
	// ctx ends with the server.
	ctx    context.Context
	client *Client
	stop   func()
	final  *model.Measured
}

// Run stops the client once its drill has ended, however that did.
func (w *Watcher) Run(ctx context.Context) {
	for alive := true; alive; {
		w.mu.Lock()
		w.ctx, alive = ctx, ctx.Err() == nil
		if w.client != nil {
			if run, _ := w.Store.Get().Run(w.client.Run); run.Status != model.RunRunning || !alive {
				w.stop()
				w.client, w.final = nil, nil
			}
		}
		w.mu.Unlock()
		watch.Sleep(ctx, time.Second, nil)
	}
}

// Watch starts, asks or finishes the client, as the leader orders.
func (w *Watcher) Watch(ctx context.Context, r api.Request[api.WatchOrder]) (_ model.Measured, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	run, _ := w.Store.Get().Run(r.Body.Run)
	switch watching := w.client != nil && w.client.Run == r.Body.Run; {
	case watching:
	case !r.Body.Start:
		return model.Measured{}, model.Errorf(model.CodeNotFound, "%s, the drill's client, has restarted", w.Store.Self)
	case run.Drill == nil || w.ctx == nil:
		return model.Measured{}, model.Errorf(model.CodeUnavailable, "%s does not know of run %d yet", w.Store.Self, r.Body.Run)
	default:
		if w.client != nil {
			w.stop()
		}
		w.client, w.final = w.newClient(run), nil
		w.stop = w.client.Start(w.ctx)
	}
	if r.Body.Finish && w.final == nil {
		w.stop()
		final, err := w.client.Count(ctx)
		if err != nil {
			return final, fmt.Errorf("cannot tell which writes were lost: %w", err)
		}
		w.final = &final
	}
	if w.final != nil {
		return *w.final, nil
	}
	return w.client.Measured(), nil
}

func (w *Watcher) newClient(run state.Run) *Client {
	current := w.Store.Get()
	return &Client{
		Run: run.ID, Service: current.Topology.Services[run.Service], Proxy: proxyOf(current.Topology, run.Drill.Spec, w.Dir.Path),
		Lookup: func(ctx context.Context, name model.DomainName) (model.Host, error) {
			return routing.LookUp(ctx, current, run.Service, name)
		},
		Named: func() model.Placement {
			service := w.Store.Get().Service(run.Service)
			return model.Placement{Node: service.Named, Region: service.ActiveRegion}
		},
		Login: func(node model.MemberName) pgsession.Target {
			return observe.Login(w.Dir.Credentials, run.Service, node, observe.UsesPasswords(w.Store.Get(), run.Service))
		},
		Probe: func(ctx context.Context, region model.RegionName) error {
			return observe.CheckApplication(ctx, w.Dir, current.Topology.Services[run.Service], region)
		},
	}
}
