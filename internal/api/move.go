package api

import (
	"context"
	"encoding/json"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/config"
)

// FailoverRequest asks for a service to leave its region.
type FailoverRequest struct {
	// To is a region or a node. Empty leaves the choice to the cluster.
	To             string   `json:"to,omitempty"`
	AcceptDataLoss bool     `json:"accept_data_loss,omitempty"`
	Override       []string `json:"override,omitempty"`
	// AssumeFenced is a person's word, in place of the fencers or a suspended lease, that the old primary takes no more writes.
	AssumeFenced bool `json:"assume_fenced,omitempty"`
	RunRequest
}

// RunRequest is what every request for a run has.
type RunRequest struct {
	Reason string `json:"reason,omitempty"`
	// Runbook, if set, is used for a move in place of the service's own.
	Runbook config.RunbookName `json:"runbook,omitempty"`
	// DryRun checks the safety rules and returns the run that would start.
	DryRun bool `json:"dry_run,omitempty"`
	// IfEpoch, when set, refuses the request if the service has moved since,
	// so that a request that is sent twice moves it once.
	IfEpoch fencing.Epoch `json:"if_epoch,omitempty"`
}

// SwitchoverRequest asks for a move that hands the whole log over.
type SwitchoverRequest struct {
	To string `json:"to,omitempty"`
	// AcceptDataLoss consents to emptying the unlogged tables.
	AcceptDataLoss bool `json:"accept_data_loss,omitempty"`
	// At schedules it. The reply is then the run as it would be now, with no number.
	At time.Time `json:"at,omitzero"`
	RunRequest
}

// Scheduled is a switchover that waits for its time. Its JSON is a stored format.
type Scheduled struct {
	At     time.Time `json:"at"`
	To     string    `json:"to,omitempty"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	// AcceptDataLoss consents to emptying the unlogged tables.
	AcceptDataLoss bool `json:"accept_data_loss,omitempty"`
}

// EvacuateRequest asks for every service to leave a region.
type EvacuateRequest struct {
	FailoverRequest
	// Switchover asks for moves with no loss.
	Switchover bool `json:"switchover,omitempty"`
}

// Evacuate starts the run that moves them.
func (c *Client) Evacuate(ctx context.Context, region config.RegionName, request EvacuateRequest) (Run, error) {
	return Do[Run](ctx, c, RouteEvacuate.With(string(region)), request)
}

// RestartOrder tells an agent to restart PostgreSQL, once for each token.
type RestartOrder struct {
	Token string `json:"token"`
}

// Failover starts a failover and returns its run.
func (c *Client) Failover(ctx context.Context, service config.ServiceName, request FailoverRequest) (Run, error) {
	return Do[Run](ctx, c, RouteFailover.With(string(service)), request)
}

// Switchover starts or schedules a switchover.
func (c *Client) Switchover(ctx context.Context, service config.ServiceName, request SwitchoverRequest) (Run, error) {
	return Do[Run](ctx, c, RouteSwitchover.With(string(service)), request)
}

// Unschedule drops a scheduled switchover, if there is one.
func (c *Client) Unschedule(ctx context.Context, service config.ServiceName) error {
	_, err := Do[Empty](ctx, c, RouteUnschedule.With(string(service)), Empty{})
	return err
}

// Restart starts a run that restarts a service's nodes.
func (c *Client) Restart(ctx context.Context, service config.ServiceName, request RunRequest) (Run, error) {
	return Do[Run](ctx, c, RouteRestart.With(string(service)), request)
}

// State returns a snapshot of all that the servers agree on.
func (c *Client) State(ctx context.Context) (json.RawMessage, error) {
	return Do[json.RawMessage](ctx, c, RouteState, Empty{})
}
