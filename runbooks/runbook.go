// Package runbooks describes a recovery as a graph of steps and carries it
// out so that another process can continue from any point.
//
// The package knows the order of steps, their deadlines and their retries.
// What a step does, and where progress is kept, is up to the caller of
// [Execute].
package runbooks

import (
	"slices"
	"time"
)

// Kind says what a step does.
type Kind string

// The kinds of step.
const (
	// Revoke withdraws the old primary's epoch.
	Revoke Kind = "revoke"
	// Fence waits for the proof that the old primary takes no more writes.
	Fence Kind = "fence"
	// Promote gives the next epoch to a standby.
	Promote Kind = "promote"
	// FirstWrite waits for the new primary's first commit.
	FirstWrite Kind = "first-write"
	// Scale brings up capacity in the region that takes over.
	Scale Kind = "scale"
	// DatabaseDNS moves the records that name the primary database.
	DatabaseDNS Kind = "dns-database"
	// DNS moves the service's other records.
	DNS Kind = "dns"
	// Verify checks the result from outside.
	Verify Kind = "verify"
	// Prepare checks a planned move, and makes the primary quick to stop.
	Prepare Kind = "prepare"
	// Drain stops the primary, which keeps its lease, until the standby has all its log.
	Drain Kind = "drain"
	// ScaleDown returns the region that was left to its waiting size.
	ScaleDown Kind = "scale-down"
	// Restore makes a copy of an earlier moment beside the live data.
	Restore Kind = "restore"
	// Backup takes a base backup.
	Backup Kind = "backup"
	// Restart restarts every node in an order that new parameters allow.
	Restart Kind = "restart"
)

// StepID names a step within its runbook.
type StepID string

// Step is one idempotent piece of work.
type Step struct {
	ID   StepID `json:"id"`
	Kind Kind   `json:"kind"`
	// Needs lists the steps that must be done before this one starts.
	Needs []StepID `json:"needs,omitempty"`
	// Deadline bounds all the attempts of one [Execute] together.
	Deadline time.Duration `json:"deadline_nanoseconds"`
}

// Runbook is a graph of steps. Its JSON form is a stored format.
type Runbook struct {
	Name  string `json:"name"`
	Steps []Step `json:"steps"`
}

// Failover returns the runbook that leaves a region which cannot cooperate.
// Capacity is scaled beside the database steps, and the records that name the
// database do not wait for it.
func Failover() Runbook {
	return Runbook{Name: "failover", Steps: handOver(nil, builtin(Scale, 30*time.Minute))}
}

// Switchover returns the runbook that moves a live service with no loss. All that
// can be done with the primary running comes first.
func Switchover() Runbook {
	steps := []Step{
		builtin(Scale, 30*time.Minute),
		builtin(Prepare, 15*time.Minute, Scale),
		builtin(Drain, 15*time.Second, Prepare),
	}
	steps = append(steps, handOver([]Kind{Drain})...)
	return Runbook{Name: "switchover", Steps: append(steps, builtin(ScaleDown, 30*time.Minute, Verify))}
}

// Replace returns the runbook that takes production back to an earlier moment.
func Replace() Runbook {
	const long = 7 * 24 * time.Hour
	steps := append([]Step{builtin(Restore, long)}, handOver([]Kind{Restore}, builtin(Scale, 30*time.Minute))...)
	return Runbook{Name: "replace", Steps: append(steps, builtin(Backup, long, FirstWrite))}
}

// RollingRestart returns the runbook that restarts a database where it is.
func RollingRestart() Runbook {
	return Runbook{Name: "restart", Steps: []Step{builtin(Restart, 2*time.Hour)}}
}

// handOver is the part that every move shares, with any steps that run beside it.
func handOver(after []Kind, beside ...Step) []Step {
	return slices.Concat([]Step{
		builtin(Revoke, 30*time.Second, after...),
		builtin(Fence, 15*time.Minute, Revoke),
		builtin(Promote, 2*time.Minute, Fence),
		builtin(FirstWrite, 10*time.Minute, Promote),
		builtin(DatabaseDNS, 2*time.Minute, FirstWrite),
	}, beside, []Step{
		builtin(DNS, 2*time.Minute, FirstWrite, Scale),
		builtin(Verify, 2*time.Minute, DNS, DatabaseDNS),
	})
}

func builtin(kind Kind, deadline time.Duration, needs ...Kind) Step {
	step := Step{ID: StepID(kind), Kind: kind, Deadline: deadline}
	for _, need := range needs {
		step.Needs = append(step.Needs, StepID(need))
	}
	return step
}
