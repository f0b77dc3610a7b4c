package api

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// ReplaceRequest asks for production to go back to a moment. At most one target is set. With none, it is the latest moment.
type ReplaceRequest struct {
	ToTime time.Time `json:"to_time,omitzero"`
	ToLSN  wal.LSN   `json:"to_lsn,omitempty"`
	ToName string    `json:"to_name,omitempty"`
	// Key is the text of the backup key. It goes to the node that restores, and is stored nowhere.
	Key []byte `json:"key,omitempty"`
	model.RunRequest
}

// ReplaceWait is the longest that a node spends on the checks of a replacement.
const ReplaceWait = FlushWait + 2*ListingWait

// MaxRestorePoint is PostgreSQL's limit on the name of a restore point.
const MaxRestorePoint = 63

// Replace starts a run that takes a service's data back.
func (c *Client) Replace(ctx context.Context, service model.ServiceName, request ReplaceRequest) (summary.Run, error) {
	timeout := callTimeout
	if request.DryRun {
		timeout += ReplaceWait
	}
	return do[summary.Run](ctx, c, RouteReplace.With(string(service)), request, timeout)
}

// The routes of a service that has no database yet.
var (
	RouteInitDB     = Route{"POST", "/v1/services/{service}/initdb", admins}
	RouteNodeRecord = Route{"POST", "/v1/node/record", servers}
)

// RecordOrder asks an agent for the newest [model.ServiceRecord] in a service's repositories.
type RecordOrder struct {
	Plan model.BackupPlan `json:"plan"`
	// Key is the text of the backup key, if the agent may lack it.
	Key []byte `json:"key,omitempty"`
}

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
