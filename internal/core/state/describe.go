package state

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/runbooks"
)

// Describe returns the run as the API shows it.
func (r Run) Describe(now time.Time) summary.Run {
	took := func(started, ended time.Time) model.Duration {
		for _, end := range []time.Time{ended, r.Ended, now} {
			if !started.IsZero() && !end.IsZero() {
				return model.Duration(max(0, end.Sub(started)))
			}
		}
		return 0
	}
	run := summary.Run{
		ID: r.ID, Service: r.Service, Runbook: r.Runbook.Name, Status: r.Status, By: r.By, Reason: r.Reason,
		From: r.From, To: r.To, Epoch: r.Epoch, Started: r.Started, Ended: r.Ended,
		Duration: took(r.Started, r.Ended), LossBound: r.LossBound, Unprotected: r.Unprotected, Error: r.Error,
		RunbookVersion: r.Runbook.Version, Parent: r.Parent, Waiting: len(r.Awaited()) > 0, Lost: r.Lost,
	}
	if r.Drill != nil {
		run.Drill = &r.Drill.DrillResult
	} else if !r.Ended.IsZero() && !r.Promoted {
		// What its plan could have lost, it has not.
		run.LossBound, run.Unprotected = nil, model.Unprotected{}
	}
	for _, step := range slices.Concat(r.Runbook.Steps, r.Undoing().Steps) {
		progress, begun := r.Steps[step.ID]
		if !begun {
			progress.Status = runbooks.Pending
		}
		described := summary.Step{
			ID: string(step.ID), Status: string(progress.Status), Started: progress.Started, Ended: progress.Ended,
			Duration: took(progress.Started, progress.Ended), Attempts: progress.Attempts, Detail: progress.Detail,
		}
		for _, need := range step.Needs {
			described.Needs = append(described.Needs, string(need))
		}
		run.Steps = append(run.Steps, described)
	}
	return run
}
