package api

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	// PushEvery is how often reports and observations are sent when nothing changes.
	PushEvery = 500 * time.Millisecond
	// Freshness is how long one counts after it arrived.
	Freshness = 2500 * time.Millisecond
	// AssignmentWait is the longest that a server holds a request for an assignment.
	AssignmentWait = 10 * time.Second
)

// AdmitRequest comes from a member with no state file.
type AdmitRequest struct {
	Incarnation model.Incarnation `json:"incarnation"`
	// NoLog is set by a server that has no Raft log, and so has forgotten its votes.
	NoLog bool `json:"no_log,omitempty"`
}

// Admission gives a member what it must know before it may promise.
type Admission struct {
	Formation  model.Formation  `json:"formation"`
	Generation model.Generation `json:"generation,omitempty"`
	// Wait is how long the promises of an earlier incarnation may still run.
	Wait   model.Duration                       `json:"wait_seconds"`
	Grants map[model.ServiceName]model.Granting `json:"grants"`
	// Assignment is set for an agent.
	Assignment *model.Assignment `json:"assignment,omitempty"`
}

// Assigned is an assignment as a server sends it.
type Assigned struct {
	model.Assignment
	Underway model.Underway `json:"underway"`
}

// Observation is what one server tells the others.
type Observation struct {
	Incarnation model.Incarnation `json:"incarnation"`
	Generation  model.Generation  `json:"generation,omitempty"`
	// Leading is set by a leader whose state is complete, which is at Index.
	Leading bool                             `json:"leading"`
	Index   uint64                           `json:"index"`
	Votes   map[model.ServiceName]model.Vote `json:"votes"`
}

// Revocation names an epoch whose revocation is committed.
type Revocation struct {
	Formation model.Formation   `json:"formation"`
	Service   model.ServiceName `json:"service"`
	Epoch     fencing.Epoch     `json:"epoch"`
}
