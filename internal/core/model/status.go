package model

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/runbooks"
)

// ServiceState is the one word that sums a service up.
type ServiceState string

// The states of a service.
const (
	Starting    ServiceState = "starting"
	Protected   ServiceState = "protected"
	Degraded    ServiceState = "degraded"
	FailingOver ServiceState = "failing-over"
	Blocked     ServiceState = "blocked"
	Paused      ServiceState = "paused"
	Down        ServiceState = "down"
)

// ServiceStates lists every state.
var ServiceStates = []ServiceState{Starting, Protected, Degraded, FailingOver, Blocked, Paused, Down}

// Placement is a node and its region. Node is empty for a service with no database.
type Placement struct {
	Node   MemberName `json:"node,omitempty"`
	Region RegionName `json:"region"`
}

// Event is one line of the cluster's history.
type Event struct {
	Seq     uint64        `json:"seq"`
	Time    time.Time     `json:"time"`
	Kind    string        `json:"kind"`
	Service ServiceName   `json:"service,omitempty"`
	Epoch   fencing.Epoch `json:"epoch,omitempty"`
	Run     RunID         `json:"run,omitempty"`
	By      string        `json:"by,omitempty"`
	Message string        `json:"message"`
}

// Underway tells an agent which run its service is in, for its log. It comes with
// each assignment, and as the reply to each report.
type Underway struct {
	// Index is that of the state which says so.
	Index uint64 `json:"index"`
	Run   RunID  `json:"run,omitempty"`
	// Step is the one that began last.
	Step runbooks.StepID `json:"step,omitempty"`
}
