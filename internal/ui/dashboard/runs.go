package dashboard

import (
	"fmt"
	"strconv"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/render"
)

type runsView struct {
	Picker picker
	Runs   reading[[]summary.Run]
}

func (v visit) runsPage() page {
	view := runsView{Picker: v.pickAny()}
	view.Runs = v.runLists.get(v.deadline, view.Picker.Chosen, max(listsEvery, 2*v.live()))
	return page{Template: "runs", Title: "Runs", Tab: "runs", Data: view}
}

type runView struct {
	reading[summary.Run]
	Actions  []action
	Loss     *fact
	Meter    *meter
	Timeline timeline
	// Moves are the runs that are part of a drill or an evacuation.
	Moves []summary.Run
}

type fact struct {
	Name, Value, Note string
	Command           command
}

// lossOf is what a run has lost: the count once that is known, and until then the bound.
func lossOf(run summary.Run) *fact {
	f, bound := fact{Name: "Writes lost"}, run.LossBound
	if run.Status == model.RunRunning {
		f.Name = "Writes at stake"
	}
	if bound != nil && *bound > 0 {
		f.Value = "at most " + length(bound.Std())
	}
	switch {
	case run.Drill != nil && run.Drill.Measured != nil:
		f.Value = fmt.Sprintf("%d of %d", run.Drill.Measured.Lost, run.Drill.Measured.Writes)
	case run.Lost > 0:
		f.Value, f.Note = render.LostCount(run.Lost, bound), f.Value
		f.Command = commandf("List what was lost", "drctl lost %s", run.Service)
	case bound != nil && *bound == 0 && run.Unprotected.IsZero():
		f.Value = "none"
	case run.Drill == nil && run.Service != "" && (run.Status == model.RunRolledBack || run.Status == model.RunAborted):
		f.Value, f.Note = "none", "nothing was promoted"
	}
	if f.Value == "" {
		return nil
	}
	return &f
}

func (v visit) runPage() page {
	id, err := strconv.ParseUint(v.request.PathValue("id"), 10, 64)
	if err != nil {
		return missing(fmt.Sprintf("%.40q is not the number of a run.", v.request.PathValue("id")))
	}
	view := runView{reading: v.runs.get(v.deadline, model.RunID(id), v.live())}
	if model.CodeOf(view.Err) == model.CodeNotFound {
		return missing(fmt.Sprintf("There is no run %d. The servers keep only the latest runs; drctl report has older ones.", id))
	}
	if run := view.Value; view.Known() {
		view.Actions = runActions(run, v.overview.Value.Outlooks[run.Service].FailedRun)
		view.Loss, view.Meter, view.Timeline = lossOf(run), measure(run), layOut(run)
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
