package server

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/logs"
	"github.com/failoverd/failoverd/runbooks"
)

func (s *server) scope(service model.ServiceName) logs.Scope {
	if service == "" {
		return logs.Scope{}
	}
	current := s.state.Get()
	return logs.Scope{Service: service, Epoch: current.Service(service).Epoch, Underway: underway(current, service)}
}

// underway is the service's run, or with none its drill.
func underway(current *state.State, service model.ServiceName) api.Underway {
	run, active := current.ActiveRun(service)
	if !active {
		run, active = current.ActiveDrill()
	}
	if !active || service == "" || run.Service != service {
		return api.Underway{Index: current.Index}
	}
	return api.Underway{Index: current.Index, Run: run.ID, Step: lastBegun(run, time.Time{})}
}

// lastBegun is the step that a run had begun last, by a moment if there is one.
func lastBegun(run state.Run, by time.Time) (last runbooks.StepID) {
	for _, step := range run.Runbook.Steps {
		if began := run.Steps[step.ID].Started; began.After(run.Steps[last].Started) && !began.After(cmp.Or(by, began)) {
			last = step.ID
		}
	}
	return last
}

func (s *server) logEvent(current *state.State, event *model.Event) {
	var step runbooks.StepID
	if run, ok := current.Run(event.Run); ok && (run.Ended.IsZero() || event.Time.Before(run.Ended)) {
		step = lastBegun(run, event.Time)
	}
	s.log.Info(event.Message, "service", event.Service, "epoch", event.Epoch, "run", event.Run, "step", step, "event", event.Kind, "seq", event.Seq, "by", event.By)
}

func (e execution) logStep(ctx context.Context, step runbooks.StepID, progress runbooks.Progress) {
	level, message, took := slog.LevelDebug, "a step is "+string(progress.Status), slog.Attr{}
	switch progress.Status {
	case runbooks.Done:
		level = slog.LevelInfo
	case runbooks.Failed:
		level, message = slog.LevelWarn, "a step has failed"
	}
	if !progress.Ended.IsZero() {
		took = slog.Float64("duration_seconds", progress.Ended.Sub(progress.Started).Round(time.Millisecond).Seconds())
	}
	run, _ := e.state.Get().Run(e.id)
	e.log.Log(ctx, level, message, "service", run.Service, "run", e.id, "step", step, "attempts", progress.Attempts, "detail", progress.Detail, took)
}
