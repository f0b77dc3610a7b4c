package api

import (
	"context"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// The routes that remove kept data directories.
var (
	RouteRemoveKept     = Route{"POST", "/v1/services/{service}/remove-kept", admins}
	RouteNodeRemoveKept = Route{"POST", "/v1/node/remove-kept", servers}
)

// RemoveKeptOrder is a server's to an agent.
type RemoveKeptOrder struct {
	Paths []string `json:"paths"`
	// DataDirs are those of all the cluster's nodes, any of which may be on the same host.
	DataDirs []string `json:"data_dirs"`
	DryRun   bool     `json:"dry_run,omitempty"`
}

// RemoveKept has nodes delete data directories that they have set aside.
func (c *Client) RemoveKept(ctx context.Context, service model.ServiceName, request model.RemoveKeptRequest) (summary.KeptRemoval, error) {
	return Do[summary.KeptRemoval](ctx, c, RouteRemoveKept.With(string(service)), request)
}
