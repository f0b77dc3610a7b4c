// Package api is the HTTP interface of servers and agents: its routes, the
// types that they carry, and a client.
package api

import (
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Status is what is true of the cluster now.
type Status struct {
	Cluster string `json:"cluster"`
	// Leader is empty while there is none.
	Leader     model.MemberName `json:"leader"`
	AnsweredBy model.MemberName `json:"answered_by"`
	// Stale is set when a server with no leader answered from what it last knew.
	Stale    bool                    `json:"stale"`
	Paused   bool                    `json:"paused"`
	Servers  []ServerStatus          `json:"servers"`
	Services []summary.ServiceStatus `json:"services"`
	// NeedsRecovery says why there will be no leader until somebody acts, and what to do.
	NeedsRecovery string `json:"needs_recovery,omitempty"`
	// Warnings are about certificates that will expire unless somebody acts, and channels that fail.
	Warnings []string `json:"warnings,omitempty"`
}

// ServerStatus is one server as the answering server sees it.
type ServerStatus struct {
	Name    model.MemberName `json:"name"`
	Region  model.RegionName `json:"region"`
	Address model.Address    `json:"address"`
	Up      bool             `json:"up"`
	Voter   bool             `json:"voter"`
}

// ApplyRequest changes the topology.
type ApplyRequest struct {
	// FileName only labels errors.
	FileName string `json:"file_name"`
	File     []byte `json:"file"`
	DryRun   bool   `json:"dry_run,omitempty"`
	// IfVersion, when set, refuses the change if the topology is no longer
	// the one that a dry run compared against.
	IfVersion *uint64 `json:"if_version,omitempty"`
	// Accept must have the consent of each risk that a dry run lists.
	Accept []model.Consent `json:"accept,omitempty"`
}

// ApplyResult is the difference that a request made or would make.
type ApplyResult struct {
	// Version is the topology's version after the request.
	Version  uint64   `json:"version"`
	Applied  bool     `json:"applied"`
	Changes  []string `json:"changes"`
	Warnings []string `json:"warnings,omitempty"`
	// Risks are the changes that need consent.
	Risks []model.Risk `json:"risks,omitempty"`
}

// PauseRequest stops or resumes automation for a service, or for all if none is named.
type PauseRequest struct {
	Service model.ServiceName `json:"service,omitempty"`
	// Region, in a resume, only gives an evacuated region its share of weighted records again.
	Region model.RegionName `json:"region,omitempty"`
	Paused bool             `json:"paused"`
	Reason string           `json:"reason,omitempty"`
}

// EventsQuery selects events, oldest first.
type EventsQuery struct {
	Service model.ServiceName
	// After skips events up to and including this number.
	After uint64
	// Limit keeps only the latest so many. Zero keeps all.
	Limit int
	// Search keeps only the events that have all its words. "run 3" stands for that run alone.
	Search string
	// Wait holds the request for some seconds until there is an event to return.
	Wait bool
}
