package dashboard

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

type drillsView struct {
	Picker       picker
	Planned      reading[[]api.DrillStatus]
	Evidence     reading[summary.ServiceEvidence]
	Drills, Real history
}

func (v visit) drillsPage() page {
	view := drillsView{Planned: v.drills.get(v.deadline, struct{}{}, listsEvery)}
	view.Picker = v.pickOne(func(s summary.ServiceStatus) bool {
		return slices.ContainsFunc(view.Planned.Value, func(d api.DrillStatus) bool { return d.Service == s.Name })
	})
	if name := view.Picker.Chosen; name != "" {
		if _, known := v.service(string(name)); !known {
			return noService(string(name))
		}
		view.Planned.Value = slices.DeleteFunc(slices.Clone(view.Planned.Value), func(d api.DrillStatus) bool { return d.Service != name })
		view.Evidence = v.history(name)
		view.Drills = historyOf(view.Evidence.Value, func(e summary.Entry) bool { return e.Kind == model.RecordDrill })
		view.Real = historyOf(view.Evidence.Value, func(e summary.Entry) bool {
			return (e.Kind == model.RecordFailover || e.Kind == model.RecordSwitchover) && e.InDrill == 0
		})
	}
	return page{Template: "drills", Title: "Drills", Tab: "drills", Data: view}
}

const latestEvents = 200

type auditView struct {
	Picker picker
	Search string
	Events reading[[]model.Event]
	// More is set if the servers may have older events.
	More bool
}

func (v visit) auditPage() page {
	query, every := api.EventsQuery{Service: model.ServiceName(v.request.FormValue("service")), Limit: latestEvents}, listsEvery
	query.Search = v.request.FormValue("search")
	if v.request.FormValue("all") != "" {
		query.Limit, every = 0, evidenceEvery
	}
	view := auditView{Picker: v.pickAny(), Search: query.Search, Events: v.newestEvents(query, every)}
	view.More = len(view.Events.Value) == query.Limit && query.Limit > 0
	return page{Template: "audit", Title: "Audit trail", Tab: "audit", Data: view}
}

func (v visit) newestEvents(query api.EventsQuery, every time.Duration) reading[[]model.Event] {
	events := v.events.get(v.deadline, query, every)
	events.Value = slices.Clone(events.Value)
	slices.Reverse(events.Value)
	return events
}
