package dashboard

import (
	"fmt"
	"strconv"

	"github.com/failoverd/failoverd/internal/api"
)

type runsView struct {
	Picker picker
	Runs   reading[[]api.Run]
}

func (v visit) runsPage() page {
	view := runsView{Picker: v.pickAny()}
	view.Runs = v.runLists.get(v.deadline, view.Picker.Chosen, max(listsEvery, 2*v.live()))
	return page{Template: "runs", Title: "Runs", Tab: "runs", Data: view}
}

type runView struct {
	reading[api.Run]
	Actions  []action
	Meter    *meter
	Timeline timeline
	// Moves are the runs that are part of a drill or an evacuation.
	Moves []api.Run
}

func (v visit) runPage() page {
	id, err := strconv.ParseUint(v.request.PathValue("id"), 10, 64)
	if err != nil {
		return missing(fmt.Sprintf("%.40q is not the number of a run.", v.request.PathValue("id")))
	}
	view := runView{reading: v.runs.get(v.deadline, api.RunID(id), v.live())}
	if api.CodeOf(view.Err) == api.CodeNotFound {
		return missing(fmt.Sprintf("There is no run %d. The servers keep only the latest runs; drctl report has older ones.", id))
	}
	if run := view.Value; view.Known() {
		view.Actions = runActions(run, v.overview.Value.Outlooks[run.Service].FailedRun)
		view.Meter, view.Timeline = measure(run), layOut(run)
		if run.Drill != nil || run.Service == "" {
			for _, other := range v.runLists.get(v.deadline, run.Service, max(listsEvery, 2*v.live())).Value {
				if other.Parent == run.ID {
					view.Moves = append(view.Moves, other)
				}
			}
		}
	}
	return page{Template: "run", Title: fmt.Sprint("Run ", id), Tab: "runs", Data: view}
}
