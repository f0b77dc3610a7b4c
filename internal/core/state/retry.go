package state

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/runbooks"
)

// StrandedRun returns a run that has moved a database and not its region's
// records, if the runs after it have all ended without moving anything.
func (s *State) StrandedRun(name model.ServiceName) (Run, bool) {
	service := s.Service(name)
	latest, ran := s.LatestRun(name)
	if !ran || latest.Promoted || latest.Status == model.RunRunning || service.Holder == "" || service.IsRevoked() ||
		service.Ownership.Released {
		return Run{}, false
	}
	for _, run := range slices.Backward(s.Runs) {
		if run.Service != name || !run.Promoted {
			continue
		}
		if run.Status != model.RunSucceeded && run.ExpectedEpoch() == service.Epoch && run.To.Region != service.ActiveRegion {
			return *run, true
		}
		break
	}
	return Run{}, false
}

// RetryRun continues a failed run from the steps that did not finish.
type RetryRun struct {
	Run model.RunID `json:"run"`
}

func (c RetryRun) apply(e *edit) error {
	run, err := e.run(c.Run)
	if err != nil || run.Status == model.RunRunning {
		return err
	}
	message := fmt.Sprintf("run %d is retried", run.ID)
	stranded, _ := e.StrandedRun(run.Service)
	switch latest, _ := e.LatestRun(run.Service); {
	case stranded.ID == run.ID:
		// Only a service's latest run may be under way, so a copy goes on.
		run = &stranded
		run.ID, run.Parent, run.ParentStep, run.Reason = e.nextRun(), 0, "", fmt.Sprintf("finishing run %d", c.Run)
		run.Announced = latest.HookEpoch()
		e.appendRun(run)
		message = fmt.Sprintf("run %d finishes run %d", run.ID, c.Run)
	case run.Status != model.RunFailed:
		return model.Errorf(model.CodeConflict, "run %d ended as %s; only a failed run can be retried", run.ID, run.Status)
	case run.Drill != nil:
		return model.Errorf(model.CodeConflict, "run %d is a drill; to run it again: drctl drill run %s", run.ID, run.Drill.Name)
	case run.Traits().Delegates:
	case latest.ID != run.ID || e.Service(run.Service).Epoch != run.ExpectedEpoch():
		return model.Errorf(model.CodeConflict, "%s has moved on since run %d; see: drctl status %[1]s", run.Service, run.ID)
	default:
		if _, err := e.service(run.Service, run.ExpectedEpoch()); err != nil {
			return err
		}
	}
	run.Steps = maps.Clone(run.Steps)
	maps.DeleteFunc(run.Steps, func(id runbooks.StepID, p runbooks.Progress) bool {
		at := slices.IndexFunc(run.Runbook.Steps, func(step runbooks.Step) bool { return step.ID == id })
		return at < 0 || !p.Settles(run.Runbook.Steps[at])
	})
	run.fenceAgain()
	run.Status, run.Ended, run.Error = model.RunRunning, time.Time{}, ""
	e.tell(*run, message)
	return nil
}
