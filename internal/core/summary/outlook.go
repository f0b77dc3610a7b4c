package summary

import (
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
)

// Outlook is one service's part of an overview.
type Outlook struct {
	Objectives model.Objectives `json:"objectives"`
	// DownSince is set during an outage.
	DownSince time.Time `json:"down_since,omitzero"`
	// FailedRun is a run that somebody must retry.
	FailedRun model.RunID   `json:"failed_run,omitempty"`
	Probes    []ProbeStatus `json:"probes,omitempty"`
	// Exposures leave out the regions without which it would go on serving where it is.
	Exposures []Exposure `json:"exposures,omitempty"`
	// ReadinessAt and Failing repeat the readiness in its status.
	ReadinessAt time.Time `json:"readiness_at,omitzero"`
	Failing     []string  `json:"failing_checks,omitempty"`
}

// ProbeStatus is what each server sees of a database, or with no node of a region's application.
type ProbeStatus struct {
	model.Placement
	// Verdict is the majority's.
	Verdict detector.Health `json:"verdict"`
	// Votes leave out a server that is not heard from, or has no opinion yet.
	Votes map[model.MemberName]detector.Health `json:"votes"`
}

// Exposure is what the loss of a region would do to a service.
type Exposure struct {
	Region model.RegionName `json:"region"`
	Fate   Fate             `json:"fate"`
	Reason string           `json:"reason"`
}

// Fate is an [Exposure] in one word.
type Fate string

// The fates.
const (
	FateFailsOver   Fate = "fails-over"
	FateNeedsPerson Fate = "needs-person"
	FateAtRisk      Fate = "at-risk"
)

// Recovery is what a run is held to its service's RTO by.
type Recovery struct {
	Objective model.Duration `json:"rto_objective_seconds"`
	// TTL is for how long after a move clients may keep the old address.
	TTL model.Duration `json:"ttl_seconds"`
	// Outages are those that overlap the run, from its start. One that caused it starts before zero.
	Outages []model.Span `json:"outages,omitempty"`
	// Down is set while the last of them goes on.
	Down bool `json:"down,omitempty"`
}
