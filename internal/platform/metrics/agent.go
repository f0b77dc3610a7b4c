package metrics

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
)

var (
	agentInfo = family{"agent_info", "Always 1. The phase is what the agent says that its node is doing.",
		[]string{"member", "service", "phase"}}
	agentEpoch = family{"agent_epoch", "The epoch that the agent has acted on.", []string{"member", "service"}}
	agentLease = family{"agent_lease_remaining_seconds", "How long the primary may go on writing with no further renewal.",
		[]string{"member", "service"}}
)

// Agent is what an agent knows at one moment.
type Agent struct {
	Member
	// Phase is empty for an agent with no database, or one that has not looked at it yet.
	Phase   model.Phase
	Service model.ServiceName
	Epoch   fencing.Epoch
	// Lease is nil unless the node holds an epoch that needs one.
	Lease *time.Duration
}

func (a Agent) write(s *samples) {
	if a.Member.write(s); a.Phase == "" {
		return
	}
	s.set(&agentInfo, 1, a.name(), string(a.Service), string(a.Phase))
	s.set(&agentEpoch, float64(a.Epoch), a.name(), string(a.Service))
	if a.Lease != nil {
		s.duration(&agentLease, max(0, *a.Lease), a.name(), string(a.Service))
	}
}
