package server

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/drills"
	"github.com/failoverd/failoverd/runbooks"
)

// drillGrace is how late a scheduled drill may start. People chose its time.
const drillGrace = 5 * time.Minute

func (s *server) drills(context.Context, api.Request[api.Empty]) ([]api.DrillStatus, error) {
	current, all := s.state.Get(), []api.DrillStatus{}
	for _, name := range current.Topology.DrillNames() {
		spec := current.Topology.Drills[name]
		status := api.DrillStatus{Name: name, Service: spec.Service, Depth: spec.Kind, Next: spec.Schedule.Next(current.Drilled[name])}
		if run, active := current.ActiveDrill(); active && run.Drill.Name == name {
			status.Running = run.ID
		}
		for _, record := range current.Service(spec.Service).History.Records {
			if record.Drill != nil && record.Drill.Name == name {
				status.Last = &record
			}
		}
		all = append(all, status)
	}
	return all, nil
}

// serversUp lists those that are heard from, and this one first.
func (s *server) serversUp(current *state.State) []model.MemberName {
	up := []model.MemberName{s.name}
	for _, other := range s.others(current) {
		if _, heard := s.board.observation(other.Name); heard {
			up = append(up, other.Name)
		}
	}
	return up
}

func (s *server) planDrill(ctx context.Context, current *state.State, name model.DrillName, reason string) (state.Run, error) {
	spec, known := current.Topology.Drills[name]
	if !known {
		return state.Run{}, model.Errorf(model.CodeNotFound, "there is no drill %.80q; the drills are: %s", name, state.List(current.Topology.DrillNames()))
	}
	if other, active := current.ActiveDrill(); active {
		return state.Run{}, model.Errorf(model.CodeConflict, "%s, and only one runs at a time; see: drctl run show %d", other.Doing(), other.ID)
	}
	run, err := drills.Plan(s.withFreshHazards(ctx, s.view(current, spec.Service), planPatience), name, s.serversUp(current))
	if err != nil {
		return run, err
	}
	if run.Reason = reason; spec.Kind.OnScratch() {
		return run, nil
	}
	for _, service := range current.Topology.ServiceNames() {
		run.ID = math.MaxUint64 // No run has started since.
		if incident := drills.Incident(run, s.view(current, service)); incident != "" {
			refusal := &model.Refusal{Rule: drills.RuleSteadyState, Reason: "there is a real incident", Details: []string{incident}}
			return run, &model.Error{Code: model.CodeRefused, Message: refusal.Reason, Refusal: refusal}
		}
	}
	run.ID = 0
	return run, nil
}

func (s *server) startDrill(ctx context.Context, r api.Request[api.DrillRequest]) (model.Run, error) {
	current, name, by := s.state.Get(), model.DrillName(r.HTTP.PathValue("drill")), r.Caller.String()
	if last, active := current.ActiveDrill(); active && last.Drill.Name == name && last.By == by && last.Epoch == r.Body.IfEpoch && !r.Body.DryRun {
		return last.Describe(s.clock.now()), nil // the same request, sent again
	}
	run, err := s.planDrill(ctx, current, name, cmp.Or(r.Body.Reason, "asked for by "+by))
	switch err := cmp.Or(err, checkReason(r.Body.Reason)); {
	case err != nil:
		return model.Run{}, err
	case r.Body.DryRun:
		return run.Describe(s.clock.now()), nil
	case r.Body.IfEpoch != 0 && r.Body.IfEpoch != run.Epoch:
		return model.Run{}, model.Errorf(model.CodeConflict, "%s has moved meanwhile, to %s", run.Service, state.Name(run.From))
	}
	if err := drills.Consent(&run, r.Body.AcceptDataLoss); err != nil {
		return model.Run{}, err
	}
	after, err := s.propose(ctx, by, state.StartDrill{Run: run})
	if err != nil {
		return model.Run{}, err
	}
	run, _ = after.ActiveDrill()
	return run.Describe(s.clock.now()), nil
}

// scheduleDrills is the leader's loop that starts each drill when it is due.
func (s *server) scheduleDrills(ctx context.Context) {
	for watch.Sleep(ctx, 500*time.Millisecond, nil) {
		for _, name := range s.state.Get().Topology.DrillNames() {
			current, now := s.state.Get(), s.clock.now()
			due := current.Topology.Drills[name].Schedule.Next(current.Drilled[name])
			if due.IsZero() || due.After(now) {
				continue
			}
			run, err := s.planDrill(ctx, current, name, "due at "+due.UTC().Format(time.DateTime+" UTC"))
			if err == nil {
				err = drills.Consent(&run, false)
			}
			var command state.Command = state.StartDrill{Run: run, Due: due}
			if now.Sub(due) > drillGrace {
				command = state.SkipDrill{Name: name, Due: due, Why: explain(cmp.Or(err, fmt.Errorf("it could not start within %s", drillGrace))).Error()}
			} else if err != nil {
				continue
			}
			_, _ = s.propose(ctx, scheduler.BySchedule, command) // The next round tries again.
		}
	}
}

// guardDrill aborts a drill that does more harm than it should, or that meets a real incident.
func (e execution) guardDrill(ctx context.Context) {
	for quiet, heard := time.Now(), time.Now(); watch.Sleep(ctx, 4*tick, nil); {
		run, view := e.look()
		if run.Drill.Incident {
			return
		}
		incident, burning := e.incident(run), ""
		if run.Steps[drills.Steady].Status != runbooks.Done || run.Drill.Observer == "" {
			heard = time.Now()
		} else if seen, err := e.observed(ctx, api.WatchOrder{}); err == nil {
			// The way home is an outage of its own, and cutting it short would help nobody.
			if heard = time.Now(); run.Drill.Failure == "" && run.Steps[drills.Return].Started.IsZero() {
				burning = drills.Burning(run.Drill.Spec, view.Spec.ErrorBudget(), seen)
			}
		} else if time.Since(heard) > rulePatience {
			incident = cmp.Or(incident, "its client is lost: "+err.Error())
		}
		// A new leader's board may still be filling.
		switch {
		case incident != "" && time.Since(quiet) > time.Second:
			_, _ = e.propose(ctx, "", state.AbortRun{Run: e.id, Reason: "a real incident: " + incident, Incident: true})
		case burning != "":
			_, _ = e.propose(ctx, "", state.AbortRun{Run: e.id, Reason: burning})
		case incident == "":
			quiet = time.Now()
		}
	}
}

func (e execution) incident(run state.Run) string {
	current := e.state.Get()
	if run.Drill.Depth.OnScratch() {
		return drills.Incident(run, e.view(current, run.Service))
	}
	up := e.serversUp(current)
	for _, server := range current.Topology.ServerNames() {
		if !slices.Contains(up, server) && (server != run.Drill.Host || run.Drill.Fault != model.FaultKillLeader) {
			return fmt.Sprintf("the server %s is not heard from", server)
		}
	}
	for _, name := range current.Topology.ServiceNames() {
		if incident := drills.Incident(run, e.view(current, name)); incident != "" {
			return incident
		}
	}
	return ""
}
