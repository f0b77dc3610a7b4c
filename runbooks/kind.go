package runbooks

import (
	"cmp"
	"slices"
	"time"
)

// Kind says what a step does.
type Kind string

// The kinds of step.
const (
	// Revoke withdraws the old primary's epoch.
	Revoke Kind = "revoke"
	// Fence revokes, unless that is done, and waits for the proof that the old primary takes no more writes.
	Fence Kind = "fence"
	// Promote gives the next epoch to a standby.
	Promote Kind = "promote"
	// FirstWrite waits for the new primary's first commit.
	FirstWrite Kind = "first-write"
	// Scale brings up capacity in the region that takes over.
	Scale Kind = "scale"
	// DatabaseDNS moves the records that name the primary database.
	DatabaseDNS Kind = "dns-database"
	// DNS moves all the service's records, once the new primary writes.
	DNS Kind = "dns"
	// Verify checks the result from outside.
	Verify Kind = "verify"
	// Prepare checks a planned move, and makes the primary quick to stop.
	Prepare Kind = "prepare"
	// Drain stops the primary, which keeps its lease, until the standby has all its log.
	Drain Kind = "drain"
	// ScaleDown returns the region that was left to its waiting size.
	ScaleDown Kind = "scale-down"
	// Restore makes, from the backups, the copy that is to be promoted, if the run needs one.
	Restore Kind = "restore"
	// Backup takes a base backup.
	Backup Kind = "backup"
	// Restart restarts every node in an order that new parameters allow.
	Restart Kind = "restart"

	// Approval waits for a person.
	Approval Kind = "approval"
	// Wait lets time pass.
	Wait Kind = "wait"
	// HTTP makes a request.
	HTTP Kind = "http"
	// SQL runs statements on the primary.
	SQL Kind = "sql"
	// Command runs a hook.
	Command Kind = "command"
	// Notify queues a message.
	Notify Kind = "notify"
	// Call moves another service by a runbook of its own.
	Call Kind = "runbook"
	// Drill is the part of a drill that the step's id names.
	Drill Kind = "drill"
)

// Traits is what all the steps of a kind have in common.
type Traits struct {
	Kind Kind
	// Deadline is how long a step gets unless its runbook says otherwise. Zero is two minutes.
	Deadline time.Duration
	// After are the kinds that must come first, if the runbook has them.
	After []Kind
	// Vital is set if a run cannot go on without the step.
	Vital bool
	// TouchesPrimary is set if it can be the first to touch a primary.
	TouchesPrimary bool
	// Custom is set if it does what the runbook's author has written, and so could do anything.
	Custom bool
	// Repeats is set if a runbook may have several.
	Repeats bool
	// Internal is set if only failoverd's own runbooks have it.
	Internal bool
	// Checks is set if it can be a check of readiness or of a drill, and Undoes if it can take another step back.
	Checks, Undoes bool
}

const day = 24 * time.Hour

// kinds are in the order in which the manual lists them.
var kinds = []Traits{
	{Kind: Fence, Deadline: 15 * time.Minute, After: []Kind{Drain, Revoke}, Vital: true, TouchesPrimary: true},
	{Kind: Promote, After: []Kind{Restore}, Vital: true},
	{Kind: Restore, Deadline: 7 * day, Vital: true},
	{Kind: Scale, Deadline: 30 * time.Minute},
	// A provider's API may be down for hours, and the run is to finish when it returns.
	{Kind: DNS, Deadline: day, After: []Kind{Promote}},
	{Kind: Verify, After: []Kind{DNS}, Repeats: true},
	{Kind: Approval, Deadline: 31 * day, Vital: true, Repeats: true},
	{Kind: Wait, Deadline: 31 * day, Repeats: true},
	{Kind: Call, Deadline: 7 * day, Repeats: true, Custom: true},
	{Kind: HTTP, Repeats: true, Checks: true, Undoes: true, Custom: true},
	{Kind: SQL, Repeats: true, Checks: true, Undoes: true, Custom: true},
	{Kind: Command, Repeats: true, Checks: true, Undoes: true, Custom: true},
	{Kind: Notify, Repeats: true, Undoes: true, Custom: true},
	{Kind: Revoke, Deadline: 30 * time.Second, After: []Kind{Drain}, Vital: true, TouchesPrimary: true},
	{Kind: FirstWrite, Deadline: 10 * time.Minute, After: []Kind{Promote}},
	{Kind: DatabaseDNS, Deadline: day, After: []Kind{Promote}},
	{Kind: Prepare, Deadline: 15 * time.Minute, TouchesPrimary: true},
	{Kind: Drain, Deadline: 15 * time.Second, After: []Kind{Prepare}, Vital: true, TouchesPrimary: true},
	{Kind: ScaleDown, Deadline: 30 * time.Minute, After: []Kind{DNS}},
	{Kind: Backup, Deadline: 7 * day, Internal: true},
	{Kind: Restart, Deadline: 2 * time.Hour, Internal: true},
	{Kind: Drill, Deadline: 7 * day, Internal: true},
}

// Traits are zero for a kind that is not known.
func (k Kind) Traits() Traits {
	if at := slices.IndexFunc(kinds, func(t Traits) bool { return t.Kind == k }); at >= 0 {
		return kinds[at]
	}
	return Traits{}
}

// Kinds lists those whose traits match.
func Kinds(matches func(Traits) bool) (found []Kind) {
	for _, traits := range kinds {
		if matches(traits) {
			found = append(found, traits.Kind)
		}
	}
	return found
}

// Deadline returns how long a step of a kind gets unless its runbook says otherwise.
func Deadline(kind Kind) time.Duration { return cmp.Or(kind.Traits().Deadline, 2*time.Minute) }
