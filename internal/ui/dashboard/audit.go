package dashboard

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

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
