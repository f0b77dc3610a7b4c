package dashboard

import (
	"slices"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

type serviceView struct {
	service
	Actions  []action
	Servers  []api.ServerStatus
	Cells    []cell
	Losses   []loss
	Checks   reading[summary.Readiness]
	Findings []finding
	Passed   []finding
	Runs     reading[[]summary.Run]
	Events   reading[[]model.Event]
}

type loss struct {
	Region model.RegionName
	Mark   mark
	Reason string
}

type finding struct {
	summary.Finding
	Fix command
}

// findings are asked for again at once if the status has a later check with another outcome.
func (v visit) findings(status summary.ServiceStatus) reading[summary.Readiness] {
	of, every := v.situationOf(status), readinessEvery
	if known := v.readiness.peek(of); known.Known() && status.Readiness != nil && status.Readiness.Age.Std() < known.Age() &&
		!slices.Equal(known.Value.Checks(summary.LevelFailure), status.Readiness.Failing) {
		every = listsEvery
	}
	return report(v, v.readiness, of, every)
}

func (v visit) servicePage() page {
	const latest = 8
	status, known := v.service(v.request.PathValue("service"))
	if !known {
		return noService(v.request.PathValue("service"))
	}
	view := serviceView{Servers: v.status().Servers}
	view.Runs = v.runLists.get(v.deadline, status.Name, listsEvery)
	view.Runs.Value = view.Runs.Value[:min(latest, len(view.Runs.Value))]
	view.Events = v.newestEvents(api.EventsQuery{Service: status.Name, Limit: latest}, listsEvery)
	view.service = v.describe(status)
	view.Checks = v.findings(status)
	view.Actions = append(view.actions(v.status().Paused), clusterActions(v.status())...)
	for _, region := range v.overview.Value.Regions {
		if c := view.in(region, view.Servers); len(c.Parts) > 0 {
			view.Cells = append(view.Cells, c)
		}
		exposure := view.exposureTo(region)
		view.Losses = append(view.Losses, loss{region, fates[exposure.Fate], exposure.Reason})
	}
	for _, level := range []summary.Level{summary.LevelFailure, summary.LevelWarning, summary.LevelOK} {
		for _, f := range view.Checks.Value.Findings {
			if f.Level == level && level == summary.LevelOK {
				view.Passed = append(view.Passed, finding{Finding: f})
			} else if f.Level == level {
				view.Findings = append(view.Findings, finding{f, fix(f)})
			}
		}
	}
	return page{Template: "service", Title: string(status.Name), Tab: "overview", Data: view}
}
