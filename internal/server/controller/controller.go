// Package controller is the leader's judgement: it watches each service, and starts the failovers, switchovers and rollbacks that are due.
package controller

import (
	"context"
	"log/slog"
	"sync"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/store"
	"github.com/failoverd/failoverd/runbooks"
)

// Executor carries out what the controller decides.
type Executor interface {
	Execute(context.Context, model.RunID)
	Fence(context.Context, model.ServiceName, fencing.Epoch) (string, error)
	AfterRollBack(context.Context, state.Run)
}

// Controller runs a loop for each service.
type Controller struct {
	Log          *slog.Logger
	Store        *store.Store
	Peers        *peers.Pool
	Observations *observe.Observations
	Executor     Executor
	Grantor      func() *lease.Grantor
}

// Run is the leader's work on every service, until ctx ends. It also logs each new event.
func (c *Controller) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { c.warmConnections(ctx) })
	started := map[model.ServiceName]bool{}
	logged := c.Store.Get().Events
	for ctx.Err() == nil {
		current, changed := c.Store.WatchAll()
		for name := range current.Topology.Services {
			if !started[name] {
				started[name] = true
				loops.Go(func() { c.RunService(ctx, name) })
			}
		}
		for _, event := range current.Events {
			if len(logged) == 0 || event.Seq > logged[len(logged)-1].Seq {
				c.logEvent(current, event)
			}
		}
		logged = current.Events
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

// RunService is the leader's work on one service, until ctx ends.
func (c *Controller) RunService(ctx context.Context, name model.ServiceName) {
	(&serviceLoop{Controller: c, service: name}).run(ctx)
}

func (c *Controller) logEvent(current *state.State, event *model.Event) {
	var step runbooks.StepID
	if run, ok := current.Run(event.Run); ok && (run.Ended.IsZero() || event.Time.Before(run.Ended)) {
		step = store.LastBegun(run, event.Time)
	}
	c.Log.Info(event.Message, "service", event.Service, "epoch", event.Epoch, "run", event.Run, "step", step, "event", event.Kind, "seq",
		event.Seq, "by", event.By)
}
