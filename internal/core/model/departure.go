package model

import "time"

// Departure is what a caretaker says of the agent whose place it keeps. An agent's own report has none.
type Departure string

// The stages of a departure.
const (
	// AgentAway may be no more than a restart, so nothing is done about it.
	AgentAway Departure = "away"
	// AgentStopped asks for the service to be moved, or during a pause for its lease to be suspended.
	AgentStopped Departure = "stopped"
	// NodeStopping says that PostgreSQL is to stop too. The service may be moved, but its lease is never suspended.
	NodeStopping Departure = "stopping"
)

// CaretakerGrace is how long an agent may be away before it counts as stopped and not as restarting.
func (a Assignment) CaretakerGrace() time.Duration {
	if a.Paused {
		// Nothing would move, and an agent that returns takes its lease up again.
		return time.Second
	}
	return max(8*time.Second, a.Failover.Lease.Std())
}

// Effort says how a holder that has used up its restart budget is getting on.
type Effort string

// A holder that is unfit for any other reason has neither.
const (
	// Retrying is a holder that has its data, and that its agent keeps starting.
	Retrying Effort = "retrying"
	// Progressing is one that is getting on with a start or a stop, within the RTO.
	Progressing Effort = "progressing"
)
