package commands

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
)

const keptLosses = 20

// Diverge sets aside a standby whose log has left the lineage.
type Diverge struct {
	Service  model.ServiceName `json:"service"`
	Epoch    fencing.Epoch     `json:"epoch"`
	Node     model.MemberName  `json:"node"`
	Position wal.Position      `json:"position"`
}

func (c Diverge) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	if err != nil || c.Node == service.Holder || slices.Contains(service.Diverged, c.Node) {
		return err
	}
	service.Diverged = append(slices.Clip(service.Diverged), c.Node)
	service.MaxTimeline = max(service.MaxTimeline, c.Position.Timeline)
	e.put(c.Service, service)
	e.record("diverged", c.Service, fmt.Sprintf("%s is at %s, which is not in the primary's history", c.Node, c.Position))
	return nil
}

// Rejoin lets a diverged node be a standby again, now that its directory is
// empty or can follow the holder.
type Rejoin struct {
	Service model.ServiceName `json:"service"`
	Epoch   fencing.Epoch     `json:"epoch"`
	Node    model.MemberName  `json:"node"`
	// Kept is set if it keeps its data.
	Kept bool `json:"kept,omitempty"`
}

func (c Rejoin) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	if err != nil || !slices.Contains(service.Diverged, c.Node) {
		return err
	}
	service.Diverged, service.Abandoned = without(service.Diverged, c.Node), without(service.Abandoned, c.Node)
	e.put(c.Service, service)
	message := fmt.Sprintf("%s has an empty data directory and will clone %s", c.Node, service.Holder)
	if c.Kept {
		message = fmt.Sprintf("%s is back in the primary's history and will follow %s", c.Node, service.Holder)
	}
	e.record("rejoin", c.Service, message)
	return nil
}

// RecordLoss remembers what a diverged node has saved.
type RecordLoss struct {
	Service model.ServiceName `json:"service"`
	Loss    model.LossSummary `json:"loss"`
}

func (c RecordLoss) apply(e *edit) error {
	service, err := e.inAnyEpoch(c.Service)
	if err != nil || service.Knows(c.Loss) {
		return err
	}
	service.Losses = appendKeeping(keptLosses, service.Losses, c.Loss)
	var id model.RunID
	if run := e.runThatLeft(c.Service, c.Loss); run != nil {
		// A standby that replayed past the fork has some of the same transactions.
		id, run.Lost = run.ID, max(run.Lost, c.Loss.Transactions)
		amend(&service.History, *run, func(r *model.Record) { r.Lost = run.Lost })
	}
	e.set(c.Service, service)
	e.recordOf(id, "lost", c.Service,
		fmt.Sprintf("transactions that committed only on %s: %d; see: drctl lost %s", c.Loss.Node, c.Loss.Transactions, c.Service))
	return nil
}

// runThatLeft finds the failover that left a loss behind. One from an earlier release does not say where it branched.
func (e *edit) runThatLeft(name model.ServiceName, loss model.LossSummary) *state.Run {
	for i, run := range slices.Backward(e.Runs) {
		branched := run.Forked == loss.Fork.Timeline || (run.Forked == 0 && run.From.Node == loss.Node)
		if run.Service == name && run.Promoted && run.Traits().Unplanned && branched {
			return e.runAt(i)
		}
	}
	return nil
}

// RemoveKept puts the removal of kept data directories into the events.
type RemoveKept struct {
	Service     model.ServiceName `json:"service"`
	Directories []model.KeptDir   `json:"directories"`
}

func (c RemoveKept) apply(e *edit) error {
	if _, err := e.inAnyEpoch(c.Service); err != nil {
		return err
	}
	for _, dir := range c.Directories {
		e.record("remove-kept", c.Service, fmt.Sprintf("%s is to remove %s, which holds %s", dir.Node, dir.Path, dir.Holds()))
	}
	return nil
}
