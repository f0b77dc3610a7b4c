package api

import (
	"context"
	"encoding/json"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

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

// Evacuate starts the run that moves them.
func (c *Client) Evacuate(ctx context.Context, region model.RegionName, request EvacuateRequest) (summary.Run, error) {
	return Do[summary.Run](ctx, c, RouteEvacuate.With(string(region)), request)
}

// RestartOrder tells an agent to restart PostgreSQL, once for each token.
type RestartOrder struct {
	Token string `json:"token"`
}

// Failover starts a failover and returns its run.
func (c *Client) Failover(ctx context.Context, service model.ServiceName, request model.FailoverRequest) (summary.Run, error) {
	return Do[summary.Run](ctx, c, RouteFailover.With(string(service)), request)
}

// Switchover starts or schedules a switchover.
func (c *Client) Switchover(ctx context.Context, service model.ServiceName, request SwitchoverRequest) (summary.Run, error) {
	return Do[summary.Run](ctx, c, RouteSwitchover.With(string(service)), request)
}

// Unschedule drops a scheduled switchover, if there is one.
func (c *Client) Unschedule(ctx context.Context, service model.ServiceName) error {
	_, err := Do[Empty](ctx, c, RouteUnschedule.With(string(service)), Empty{})
	return err
}

// Restart starts a run that restarts a service's nodes.
func (c *Client) Restart(ctx context.Context, service model.ServiceName, request model.RunRequest) (summary.Run, error) {
	return Do[summary.Run](ctx, c, RouteRestart.With(string(service)), request)
}

// State returns a snapshot of all that the servers agree on.
func (c *Client) State(ctx context.Context) (json.RawMessage, error) {
	return Do[json.RawMessage](ctx, c, RouteState, Empty{})
}
