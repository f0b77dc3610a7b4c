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
func (n *node) faultRoutes(faults *fault.Injector, others http.Handler) http.Handler {
	mux := http.NewServeMux()
	api.Handle(mux, api.RouteFault, func(ctx context.Context, r api.Request[api.FaultOrder]) (api.Empty, error) {
		if a := n.assignments.Get(); !r.Body.End && (a.Service != r.Body.Service || !slices.Contains(a.AllowFaults, r.Body.Fault.Kind)) {
			return api.Empty{}, model.Errorf(model.CodeConflict, "%s does not allow the fault %s", a.Service, r.Body.Fault.Kind)
		}
		return api.Empty{}, faults.Order(ctx, r.Body)
	})
	mux.Handle("/", api.Screen(others, func(context.Context, model.Identity, model.KeyID) error {
		if kind := n.struck.Get(); kind != "" {
			return model.Errorf(model.CodeUnavailable, "%s is under a drill's fault: %s", n.name, kind)
		}
		return nil
	}))
	return mux
}

func (n *node) dataDir() string { return n.assignments.Get().Database.Nodes[n.name].DataDir }

func (n *node) strike(ctx context.Context, f model.Fault, on bool) error {
	switch {
	case !on:
		// Once this has returned, keepSuspended stops nothing more.
		n.struck.Set("")
		defer n.wake()
		return guard.Resume(n.dataDir())
	case !f.Kind.OnPrimary():
		return fmt.Errorf("an agent cannot inject the fault %s", f.Kind)
	}
	if n.struck.Set(f.Kind); f.Kind == model.FaultKill {
		return n.stopAll(ctx, n.assignments.Get())
	}
	return nil
}

// keepSuspended stops every process of a frozen host, and the senders of an
// isolated one, also those that start meanwhile.
func (n *node) keepSuspended(ctx context.Context) {
	suspends := func(kind model.FaultKind) bool { return kind == model.FaultFreeze || kind == model.FaultIsolate }
	for {
		if _, err := n.struck.Until(ctx, suspends); err != nil {
			return
		}
		n.struck.Update(func(kind *model.FaultKind) bool {
			if phrase := map[model.FaultKind]string{model.FaultIsolate: "walsender"}[*kind]; suspends(*kind) && ctx.Err() == nil {
				_ = guard.Suspend(n.dataDir(), phrase) // The next round tries again.
			}
			return false
		})
		if !watch.Sleep(ctx, 100*time.Millisecond, nil) {
			return
		}
	}
}

// awaitLink returns once the host is not cut off, and is false if ctx ends first.
func (n *node) awaitLink(ctx context.Context) bool {
	_, err := n.struck.Until(ctx, func(kind model.FaultKind) bool { return kind == "" })
	return err == nil
}

// awaitLife returns once the host runs, cut off or not.
func (n *node) awaitLife(ctx context.Context) bool {
	_, err := n.struck.Until(ctx, func(kind model.FaultKind) bool { return kind == "" || kind == model.FaultIsolate })
	return err == nil
}
