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
