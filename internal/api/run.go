package api

import (
	"context"
	"fmt"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Decision approves or aborts a run.
type Decision struct {
	Reason string `json:"reason,omitempty"`
}

// Approve lets a run go past the approvals that it waits for.
func (c *Client) Approve(ctx context.Context, id model.RunID, decision Decision) (summary.Run, error) {
	return Do[summary.Run](ctx, c, RouteApprove.With(fmt.Sprint(id)), decision)
}

// Abort gives a run up.
func (c *Client) Abort(ctx context.Context, id model.RunID, decision Decision) (summary.Run, error) {
	return Do[summary.Run](ctx, c, RouteAbort.With(fmt.Sprint(id)), decision)
}

// RunbookInfo is a runbook with its past.
type RunbookInfo struct {
	Name model.RunbookName `json:"name"`
	// UsedBy is empty for one that only a flag or a drill names.
	UsedBy []model.ServiceName `json:"used_by"`
	// Versions are the latest, oldest first. A built-in runbook has one, with no time.
	Versions []model.RunbookVersion `json:"versions"`
}

// Runbooks lists every runbook.
func (c *Client) Runbooks(ctx context.Context) ([]RunbookInfo, error) {
	return read[[]RunbookInfo](ctx, c, RouteRunbooks)
}

// SQLOrder has the holder of an epoch run statements.
type SQLOrder struct {
	Epoch    fencing.Epoch `json:"epoch"`
	Database string        `json:"database"`
	SQL      string        `json:"sql"`
	ReadOnly bool          `json:"read_only,omitempty"`
}
