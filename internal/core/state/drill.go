package state

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/runbooks"
)

// DrillRun is how far a drill has come.
type DrillRun struct {
	model.DrillResult
	Spec model.Drill `json:"spec"`
	// Observer is the server that acts as the client, and Host the member that has the fault.
	Observer model.MemberName `json:"observer,omitempty"`
	Host     model.MemberName `json:"host,omitempty"`
	// Injected is when the fault began.
	Injected time.Time `json:"injected,omitzero"`
	// Failure is why the drill only cleans up from here on.
	Failure  string `json:"failure,omitempty"`
	Aborted  bool   `json:"aborted,omitempty"`
	Incident bool   `json:"incident,omitempty"`
}

// The steps of a drill that the state has rules for.
const (
	CleanUpStep runbooks.StepID = "clean-up"
	ReturnStep  runbooks.StepID = "return"
)

// Explains reports whether a drill's fault would account for the loss of its service, in an epoch, at a moment.
func (r Run) Explains(name model.ServiceName, service Service, now time.Time) bool {
	if r.Drill == nil || r.Drill.Injected.IsZero() || r.Drill.Fault == model.FaultKillLeader ||
		name != r.Service || service.Epoch != r.Epoch {
		return false
	}
	// What it has broken takes a while to be noticed, and to come back.
	ended := r.Steps[CleanUpStep].Ended
	return ended.IsZero() || now.Sub(ended) < service.LongestLease()+10*time.Second ||
		(service.History.Outage != nil && service.History.Outage.Started.Before(ended))
}

// ActiveDrill returns the drill that is under way. There is at most one in a cluster.
func (s *State) ActiveDrill() (Run, bool) {
	for _, run := range slices.Backward(s.Runs) {
		if run.Drill != nil {
			return *run, run.Status == model.RunRunning
		}
	}
	return Run{}, false
}
