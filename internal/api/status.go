// Package api is the HTTP interface of servers and agents: its routes, the
// types that they carry, and a client.
package api

import (
	"context"
	"net/url"
	"time"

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
	// Proxies are all those of the topology, in order of name.
	Proxies []summary.ProxyStatus `json:"proxies,omitempty"`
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

// Overview is a status with what each server sees, and what the loss of each region would do.
type Overview struct {
	Status Status `json:"status"`
	// Time is by the cluster's clock.
	Time     time.Time                             `json:"time"`
	Regions  []model.RegionName                    `json:"regions"`
	Outlooks map[model.ServiceName]summary.Outlook `json:"outlooks"`
	// TopologyVersion grows with each change of the topology.
	TopologyVersion uint64 `json:"topology_version,omitempty"`
}

// Overview returns what is true now, in more detail than [Client.Status].
func (c *Client) Overview(ctx context.Context) (Overview, error) {
	overview, err := read[Overview](ctx, c, RouteOverview)
	if overview.Status.Stale {
		// Another server may be on the majority's side of a partition.
		c.chosen.Store(nil)
	}
	return overview, err
}

// Evidence returns the report on a service, or on all if it is empty. A zero to is now.
func (c *Client) Evidence(ctx context.Context, service model.ServiceName, from, to time.Time) (summary.Evidence, error) {
	query := url.Values{"service": {string(service)}, "from": {from.Format(time.RFC3339Nano)}}
	if !to.IsZero() {
		query.Set("to", to.Format(time.RFC3339Nano))
	}
	return Do[summary.Evidence](ctx, c, RouteEvidence.Query(query), Empty{})
}
