package reconcile

import (
	"fmt"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
)

// Pass is one look at the node.
type Pass struct {
	model.Assignment
	Found *Findings
	// Guarded is nil while no guard runs.
	Guarded *guard.Status
}

// Is sets the node's phase. It returns nil, so that a step can end with it.
func (p Pass) Is(phase model.Phase, format string, args ...any) error {
	p.Found.Phase, p.Found.Detail = phase, fmt.Sprintf(format, args...)
	return nil
}

// Findings are what the reconciler last found.
type Findings struct {
	model.Report
	// Began is when it began to look.
	Began fencing.Instant
	// Heard is when a standby last saw a new heartbeat.
	Heard fencing.Instant
	// Troubled is when a holder that is not healthy now began to spend its restart budget.
	Troubled fencing.Instant
	// Progressing is until when such a holder counts as getting on with a start or a stop.
	Progressing fencing.Instant
	// Well is when the present healthy spell of a primary or a standby began.
	Well fencing.Instant
	// ByHand is set if a person has stopped PostgreSQL.
	ByHand bool
	// FellBack says why the node runs on an earlier configuration.
	FellBack string
}
