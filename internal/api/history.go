package api

import (
	"context"
	"net/url"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Evidence returns the report on a service, or on all if it is empty. A zero to is now.
func (c *Client) Evidence(ctx context.Context, service model.ServiceName, from, to time.Time) (summary.Evidence, error) {
	query := url.Values{"service": {string(service)}, "from": {from.Format(time.RFC3339Nano)}}
	if !to.IsZero() {
		query.Set("to", to.Format(time.RFC3339Nano))
	}
	return Do[summary.Evidence](ctx, c, RouteEvidence.Query(query), Empty{})
}
