package drills

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/internal/server/store"
	"github.com/failoverd/failoverd/runbooks"
)

// Guard aborts a drill that does more harm than it should, or that meets a real incident.
func (d *Runner) Guard(ctx context.Context, execution runs.Execution) {
	e := drillRun{execution, d}
	for quiet, heard := time.Now(), time.Now(); watch.Sleep(ctx, 4*store.Tick, nil); {
		run, view := e.Look()
		if run.Drill.Incident {
			return
		}
		incident, burning := e.incident(run), ""
		if run.Steps[Steady].Status != runbooks.Done || run.Drill.Observer == "" {
			heard = time.Now()
		} else if seen, err := e.observed(ctx, api.WatchOrder{}); err == nil {
			// The way home is an outage of its own, and cutting it short would help nobody.
			if heard = time.Now(); run.Drill.Failure == "" && run.Steps[Return].Started.IsZero() {
				burning = Burning(run.Drill.Spec, view.Spec.ErrorBudget(), seen)
			}
		} else if time.Since(heard) > runs.RulePatience {
			incident = cmp.Or(incident, "its client is lost: "+err.Error())
		}
		// A new leader's observations may still be coming in.
		switch {
		case incident != "" && time.Since(quiet) > time.Second:
			_, _ = e.Store.Propose(ctx, "", commands.AbortRun{Run: e.ID, Reason: "a real incident: " + incident, Incident: true})
		case burning != "":
			_, _ = e.Store.Propose(ctx, "", commands.AbortRun{Run: e.ID, Reason: burning})
		case incident == "":
			quiet = time.Now()
		}
	}
}

func (e drillRun) incident(run state.Run) string {
	current := e.Store.Get()
	if run.Drill.Depth.OnScratch() {
		return Incident(run, e.Observations.View(current, run.Service))
	}
	up := e.Observations.ServersUp(current)
	for _, server := range current.Topology.ServerNames() {
		if !slices.Contains(up, server) && (server != run.Drill.Host || run.Drill.Fault != model.FaultKillLeader) {
			return fmt.Sprintf("the server %s is not heard from", server)
		}
	}
	for _, name := range current.Topology.ServiceNames() {
		if incident := Incident(run, e.Observations.View(current, name)); incident != "" {
			return incident
		}
	}
	return ""
}
