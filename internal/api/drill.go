package api

import (
	"context"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/config"
)

// DrillRequest asks for a drill.
type DrillRequest struct {
	AcceptDataLoss bool `json:"accept_data_loss,omitempty"`
	RunRequest
}

// DrillResult is what a drill expected and what it found. Its JSON is a stored format.
type DrillResult struct {
	Name  config.DrillName `json:"name"`
	Depth config.Depth     `json:"depth"`
	// Runbook is the one that it tries.
	Runbook        config.RunbookName `json:"runbook"`
	RunbookVersion int                `json:"runbook_version,omitempty"`
	Fault          config.FaultKind   `json:"fault,omitempty"`
	Expect         config.Hypothesis  `json:"expect"`
	// Risk says how it could lose data.
	Risk string `json:"risk,omitempty"`
	// Measured is nil for a rehearsal, and until the end.
	Measured *Measured `json:"measured,omitempty"`
	Rebuilt  *Rebuilt  `json:"rebuilt,omitempty"`
}

// Rebuilt is what the rehearsal of a rebuild found. Its JSON is a stored format.
type Rebuilt struct {
	Repository config.RepositoryName `json:"repository"`
	// Reached is the newest moment in it, and RPO the age of that.
	Reached time.Time       `json:"reached"`
	RPO     config.Duration `json:"rpo_seconds"`
	// Preparation is the time before the restore. RTO adds that to the first query, and is zero until then.
	Preparation config.Duration `json:"preparation_seconds"`
	RTO         config.Duration `json:"rto_seconds"`
}

// Result says in words what a rebuild has measured, or nothing.
func (r *Rebuilt) Result() string {
	if r == nil || r.RTO == 0 {
		return ""
	}
	return fmt.Sprintf("a rebuild from %s on a scratch copy took %s, and would lose %s",
		r.Repository, r.RTO.Std().Round(10*time.Millisecond), r.RPO.Std().Round(100*time.Millisecond))
}

// Found is what a drill that ended in a status has measured of a failover. It is nil if the drill
// ended badly before its client had met any outage.
func (d DrillResult) Found(status RunStatus) *Measured {
	if m := d.Measured; m != nil && (status == RunSucceeded || m.Down > 0 || m.RTO > 0 || m.Lost > 0) {
		return m
	}
	return nil
}

// Measured is what a drill's client saw. Its JSON is a stored format.
type Measured struct {
	// Observed is for how long it tried, and Down for how much of that in vain.
	Observed config.Duration `json:"observed_seconds"`
	Down     config.Duration `json:"down_seconds"`
	// RTO is the longest time from one success to the next that had a failure in it.
	RTO config.Duration `json:"rto_seconds"`
	// RPO is the time that the acknowledged writes which were lost spanned.
	RPO    config.Duration `json:"rpo_seconds"`
	Writes int             `json:"writes"`
	Lost   int             `json:"lost_writes"`
	// Outages are the first few, from the start of the observation.
	Outages []Span `json:"outages,omitempty"`
	// Failing is the error of the last attempt.
	Failing string `json:"failing,omitempty"`
}

// ErrorRate is the percentage of the time in which the client failed.
func (m Measured) ErrorRate() float64 { return 100 * float64(m.Down) / float64(max(1, m.Observed)) }

// WatchOrder asks a server what it has seen as a drill's client.
type WatchOrder struct {
	Run RunID `json:"run"`
	// Start has it begin, unless it has. Finish has it stop, and count what was lost.
	Start  bool `json:"start,omitempty"`
	Finish bool `json:"finish,omitempty"`
}

// FaultOrder starts a fault, once for each run, or ends it. Its JSON is a stored format.
type FaultOrder struct {
	// Started tells the runs of a recovered cluster from those before.
	Run     RunID              `json:"run"`
	Started time.Time          `json:"started"`
	Service config.ServiceName `json:"service"`
	Fault   config.Fault       `json:"fault"`
	End     bool               `json:"end,omitempty"`
}

// DrillStatus is one of the topology's drills.
type DrillStatus struct {
	Name    config.DrillName   `json:"name"`
	Service config.ServiceName `json:"service"`
	Depth   config.Depth       `json:"depth"`
	Next    time.Time          `json:"next,omitzero"`
	Running RunID              `json:"running,omitempty"`
	Last    *Record            `json:"last,omitempty"`
}

// Drills lists the drills.
func (c *Client) Drills(ctx context.Context) ([]DrillStatus, error) {
	return read[[]DrillStatus](ctx, c, RouteDrills)
}

// StartDrill starts a drill and returns its run.
func (c *Client) StartDrill(ctx context.Context, name config.DrillName, request DrillRequest) (Run, error) {
	return Do[Run](ctx, c, RouteStartDrill.With(string(name)), request)
}
