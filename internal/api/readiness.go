package api

import (
	"context"
	"net/url"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// FactsWait is the longest that a member gets to say what it finds.
const FactsWait = 25 * time.Second

// Readiness checks a service, or all if it is empty.
func (c *Client) Readiness(ctx context.Context, service model.ServiceName) ([]summary.Readiness, error) {
	return do[[]summary.Readiness](ctx, c, RouteReadiness.Query(url.Values{"service": {string(service)}}), Empty{}, 10*FactsWait)
}

// PeekReadiness is [Client.Readiness] that leaves no event and notifies nobody.
func (c *Client) PeekReadiness(ctx context.Context, service model.ServiceName) ([]summary.Readiness, error) {
	return do[[]summary.Readiness](ctx, c, RouteReadiness.Query(url.Values{"service": {string(service)}, "record": {"false"}}),
		Empty{}, 10*FactsWait)
}

// FactsOrder asks a member for what only it can see of a service.
type FactsOrder struct {
	Service model.ServiceName `json:"service"`
	// Runbook, if set, is looked at besides the service's own.
	Runbook model.RunbookName `json:"runbook,omitempty"`
	// Target, if set, has the member act for that region: a node tries the
	// repositories, and a server runs the user's checks.
	Target model.RegionName `json:"target,omitempty"`
	// OnlyHazards has a node leave out everything else.
	OnlyHazards bool `json:"only_hazards,omitempty"`
}
