package server

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/internal/platform/watch"
)

// awaitCatchUp lets a failover's target take what the archive has, for as long as it gets on, and at most for half of the RTO.
func (e execution) awaitCatchUp(ctx context.Context) {
	run, view := e.look()
	if view.Spec.Backup == nil || view.Spec.Database == nil || run.Restores() || run.Traits().Drains || view.HasLossless() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, view.Spec.Objectives.RTO.Std()/2)
	defer cancel()
	for {
		_, view := e.look()
		// A target that the rules refuse now may pass once it has caught up.
		target, _ := view.ChooseNow(run.Intent)
		if target.Node == "" || target.Cold {
			return
		}
		if e.inspect(ctx, view, target.Node); !view.CatchingUp(target.Node) || !watch.Sleep(ctx, 10*time.Millisecond, nil) {
			return
		}
	}
}
