package metrics

import (
	"time"

	"github.com/failoverd/failoverd/internal/core/evidence"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
)

var (
	serviceUp = family{"service_up", "1 if a service that has once served is in no outage.", []string{"service"}}
	downtime  = family{"service_downtime_ratio", "The share of a window, ending now, in which a service was down.",
		[]string{"service", "window"}}

	drillSuccess = family{"drill_last_success_timestamp_seconds", "When a drill last passed.", []string{"service", "drill", "kind"}}
	drillPassed  = family{"drill_passed", "1 if a drill passed the last time that it ran.", []string{"service", "drill", "kind"}}

	runEnded     = family{"last_run_timestamp_seconds", "When the last run of a kind ended.", []string{"service", "kind"}}
	runSucceeded = family{"last_run_succeeded", "1 if the last run of a kind succeeded.", []string{"service", "kind"}}
	stepDuration = family{"last_run_step_duration_seconds", "How long a step of the last run of a kind took.",
		[]string{"service", "kind", "step"}}

	measuredAt = family{"measured_timestamp_seconds", "When the last measured recovery of a kind ended.",
		[]string{"service", "kind"}}
	measuredRTO = family{"measured_rto_seconds", "How long the last measured recovery of a kind took.", []string{"service", "kind"}}
	measuredRPO = family{"measured_rpo_seconds",
		"The writing time that the last measured recovery of a kind lost; for a move, its bound.", []string{"service", "kind"}}
	measuredRTOObjective = family{"measured_rto_objective_seconds", "The RTO that the last measured recovery of a kind was held to.",
		[]string{"service", "kind"}}
	measuredRPOObjective = family{"measured_rpo_objective_seconds", "The RPO that the last measured recovery of a kind was held to.",
		[]string{"service", "kind"}}
)

// windows are those of the burn-rate alerts and the error budget. The servers work them
// out, because Prometheus may have been lost with the region, and because a counter
// would seem to reset whenever an old outage left the history.
var windows = []struct {
	name   string
	length time.Duration
}{{"5m", 5 * time.Minute}, {"30m", 30 * time.Minute}, {"1h", time.Hour}, {"6h", 6 * time.Hour},
	{"3d", 72 * time.Hour}, {"30d", 720 * time.Hour}}

func writeHistory(s *samples, view policy.View) {
	service, history := string(view.Name), view.History
	if !history.Since.IsZero() && !view.Ownership.Released {
		s.flag(&serviceUp, history.Outage == nil, service)
		for _, window := range windows {
			down := evidence.Down(history, view.Now.Add(-window.length), view.Now)
			s.set(&downtime, min(1, float64(down)/float64(window.length)), service, window.name)
		}
	}
	for name, drill := range view.Cluster.Topology.Drills {
		if drill.Service != view.Name {
			continue
		}
		last, success := latest(history, func(r *model.Record) bool { return r.Drill != nil && r.Drill.Name == name })
		if s.timestamp(&drillSuccess, success.Ended, service, string(name), string(drill.Kind)); last.Kind != "" {
			s.flag(&drillPassed, last.Succeeded(), service, string(name), string(drill.Kind))
		}
	}
	for _, kind := range []model.RecordKind{model.RecordFailover, model.RecordSwitchover,
		model.RecordReplace, model.RecordDrill, model.RecordTest} {
		if last, _ := latest(history, func(r *model.Record) bool { return r.Kind == kind }); last.Kind != "" {
			writeRun(s, service, last)
		}
	}
	for _, measured := range evidence.LastMeasured(history) {
		kind := string(measured.Kind)
		s.timestamp(&measuredAt, measured.Ended, service, kind)
		s.duration(&measuredRTO, measured.RTO.Std(), service, kind)
		s.duration(&measuredRTOObjective, measured.Objectives.RTO.Std(), service, kind)
		if measured.RPO != nil {
			s.duration(&measuredRPO, measured.RPO.Std(), service, kind)
			s.duration(&measuredRPOObjective, measured.Objectives.RPO.Std(), service, kind)
		}
	}
}

func writeRun(s *samples, service string, run model.Record) {
	s.timestamp(&runEnded, run.Ended, service, string(run.Kind))
	s.flag(&runSucceeded, run.Succeeded(), service, string(run.Kind))
	for _, step := range run.Steps {
		s.duration(&stepDuration, step.Length.Std(), service, string(run.Kind), step.Name)
	}
}

// latest returns the last record that is wanted, and the last such that succeeded. Either may be zero.
func latest(history model.History, wanted func(*model.Record) bool) (last, success model.Record) {
	for i := len(history.Records) - 1; i >= 0 && success.Kind == ""; i-- {
		if r := &history.Records[i]; wanted(r) {
			if last.Kind == "" {
				last = *r
			}
			if r.Succeeded() {
				success = *r
			}
		}
	}
	return last, success
}
