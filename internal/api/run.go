package api

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Decision approves or aborts a run.
type Decision struct {
	Reason string `json:"reason,omitempty"`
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

// SwitchoverRequest asks for a move that hands the whole log over.
type SwitchoverRequest struct {
	To string `json:"to,omitempty"`
	// AcceptDataLoss consents to emptying the unlogged tables.
	AcceptDataLoss bool `json:"accept_data_loss,omitempty"`
	// At schedules it. The reply is then the run as it would be now, with no number.
	At time.Time `json:"at,omitzero"`
	model.RunRequest
}

// EvacuateRequest asks for every service to leave a region.
type EvacuateRequest struct {
	model.FailoverRequest
	// Switchover asks for moves with no loss.
	Switchover bool `json:"switchover,omitempty"`
}

// RestartOrder tells an agent to restart PostgreSQL, once for each token.
type RestartOrder struct {
	Token string `json:"token"`
}

// Switchover starts or schedules a switchover.
func (c *Client) Switchover(ctx context.Context, service model.ServiceName, request SwitchoverRequest) (summary.Run, error) {
	return Do[summary.Run](ctx, c, RouteSwitchover.With(string(service)), request)
}
