package agent

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/fault"
)

// A drill's fault makes the agent act as if its host were dead, frozen or cut
// off: it renews nothing, reports nothing and answers nothing. The guard is left
// alone, so the lease stops PostgreSQL just as it would then.

// faultRoutes serves the order that ends a fault, and nothing else while there is one.
func (p *process) faultRoutes(faults *fault.Injector, others http.Handler) http.Handler {
	mux := http.NewServeMux()
	api.Handle(mux, api.RouteFault, func(ctx context.Context, r api.Request[api.FaultOrder]) (api.Empty, error) {
		if a := p.assignments.Get(); !r.Body.End && (a.Service != r.Body.Service || !slices.Contains(a.AllowFaults, r.Body.Fault.Kind)) {
			return api.Empty{}, model.Errorf(model.CodeConflict, "%s does not allow the fault %s", a.Service, r.Body.Fault.Kind)
		}
		return api.Empty{}, faults.Order(ctx, r.Body)
	})
	mux.Handle("/", api.Screen(others, func(context.Context, model.Identity, model.KeyID) error {
		if kind := p.node.Fault.Get(); kind != "" {
			return model.Errorf(model.CodeUnavailable, "%s is under a drill's fault: %s", p.name, kind)
		}
		return nil
	}))
	return mux
}

func (p *process) dataDir() string { return p.assignments.Get().Database.Nodes[p.name].DataDir }

func (p *process) injectFault(ctx context.Context, f model.Fault, on bool) error {
	switch {
	case !on:
		// Once this has returned, keepSuspended stops nothing more.
		p.node.Fault.Set("")
		defer p.wake.Raise()
		return guard.Resume(p.dataDir())
	case !f.Kind.OnPrimary():
		return fmt.Errorf("an agent cannot inject the fault %s", f.Kind)
	}
	if p.node.Fault.Set(f.Kind); f.Kind == model.FaultKill {
		return p.node.Lease.StopAll(ctx, p.assignments.Get())
	}
	return nil
}

// keepSuspended stops every process of a frozen host, and the senders of an
// isolated one, also those that start meanwhile.
func (p *process) keepSuspended(ctx context.Context) {
	suspends := func(kind model.FaultKind) bool { return kind == model.FaultFreeze || kind == model.FaultIsolate }
	for {
		if _, err := p.node.Fault.Until(ctx, suspends); err != nil {
			return
		}
		p.node.Fault.Update(func(kind *model.FaultKind) bool {
			if phrase := map[model.FaultKind]string{model.FaultIsolate: "walsender"}[*kind]; suspends(*kind) && ctx.Err() == nil {
				_ = guard.Suspend(p.dataDir(), phrase) // The next round tries again.
			}
			return false
		})
		if !watch.Sleep(ctx, 100*time.Millisecond, nil) {
			return
		}
	}
}
