package dashboard

import (
	"cmp"
	"slices"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	// firstActions is how many are shown unfolded, so that a lost region's do not bury the rest.
	firstActions = 3
	lastEvents   = 5
)

type overviewView struct {
	Verdict              verdict
	Leader               model.MemberName
	Tally                []tally
	Actions, MoreActions []action
	Regions              []region
	// Columns are the regions that some service is in.
	Columns []model.RegionName
	Rows    []row
	Events  reading[[]model.Event]
}

type tally struct {
	Mark  mark
	Count int
}

type row struct {
	service
	Cells []cell
}

func (v visit) overviewPage() page {
	status := v.status()
	view := overviewView{Leader: status.Leader, Events: v.newestEvents(api.EventsQuery{Limit: lastEvents}, listsEvery)}
	services := v.services()
	var actions []action
	for _, s := range services {
		if last := len(view.Tally) - 1; last >= 0 && view.Tally[last].Mark == markOf(s.State) {
			view.Tally[last].Count++
		} else {
			view.Tally = append(view.Tally, tally{markOf(s.State), 1})
		}
		view.Rows, actions = append(view.Rows, row{service: s}), append(actions, s.actions(status.Paused)...)
	}
	actions = append(clusterActions(status), actions...)
	slices.SortStableFunc(actions, func(a, b action) int { return cmp.Compare(max(b.Tone, caution), max(a.Tone, caution)) })
	view.Actions, view.MoreActions = actions[:min(firstActions, len(actions))], actions[min(firstActions, len(actions)):]
	for _, name := range v.overview.Value.Regions {
		view.Regions = append(view.Regions, losing(name, services, status.Servers))
		var column []cell
		for _, s := range services {
			column = append(column, s.in(name, status.Servers))
		}
		if slices.ContainsFunc(column, func(c cell) bool { return len(c.Parts) > 0 }) {
			view.Columns = append(view.Columns, name)
			for i, c := range column {
				view.Rows[i].Cells = append(view.Rows[i].Cells, c)
			}
		}
	}
	view.Verdict = judge(services, view.Regions, v.notice() != nil)
	return page{Template: "overview", Title: "Overview", Tab: "overview", Data: view}
}

// services are in order of urgency, then of name.
func (v visit) services() (services []service) {
	for _, status := range v.status().Services {
		services = append(services, v.describe(status))
	}
	slices.SortStableFunc(services, func(a, b service) int {
		return cmp.Or(cmp.Compare(markOf(b.State).Tone, markOf(a.State).Tone),
			cmp.Compare(len(b.Readiness.Failing), len(a.Readiness.Failing)))
	})
	return services
}
