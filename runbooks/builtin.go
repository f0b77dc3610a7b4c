package runbooks

import "slices"

// Failover returns the runbook that leaves a region which cannot cooperate.
// Capacity is scaled beside the database steps, and the records that name the
// database do not wait for it.
func Failover() Runbook {
	return Runbook{Name: "failover", Steps: slices.Concat(fenceOff(), takeOver(Fence, builtin(Scale)))}
}

// FailoverFromBackups is [Failover] for a region that may have no standby. The
// restore comes after the fence, when no more log can reach the archive.
func FailoverFromBackups() Runbook {
	steps := append(fenceOff(), builtin(Restore, Fence))
	return Runbook{Name: "failover-from-backups", Steps: append(steps, takeOver(Restore, builtin(Scale))...)}
}

// Switchover returns the runbook that moves a live service with no loss. All that
// can be done with the primary running comes first.
func Switchover() Runbook {
	steps := []Step{builtin(Scale), builtin(Prepare, Scale), builtin(Drain, Prepare)}
	return Runbook{Name: "switchover", Steps: slices.Concat(steps, fenceOff(Drain), takeOver(Fence), []Step{builtin(ScaleDown, Verify)})}
}

// Replace returns the runbook that takes production back to an earlier moment.
func Replace() Runbook {
	return Runbook{Name: "replace", Steps: slices.Concat(
		[]Step{builtin(Restore)}, fenceOff(Restore), takeOver(Fence, builtin(Scale)), []Step{builtin(Backup, FirstWrite)})}
}

// RollingRestart returns the runbook that restarts a database where it is.
func RollingRestart() Runbook { return Runbook{Name: "restart", Steps: []Step{builtin(Restart)}} }

// Builtin finds one of the runbooks that move a service.
func Builtin(name string) (Runbook, bool) {
	for _, book := range Builtins() {
		if book.Name == name {
			return book, true
		}
	}
	return Runbook{}, false
}

// Builtins lists the runbooks that move a service.
func Builtins() []Runbook { return []Runbook{Failover(), FailoverFromBackups(), Switchover()} }

func fenceOff(after ...Kind) []Step { return []Step{builtin(Revoke, after...), builtin(Fence, Revoke)} }

// takeOver is the part that every move ends with, and any steps that run beside it.
func takeOver(after Kind, beside ...Step) []Step {
	return slices.Concat(
		[]Step{builtin(Promote, after), builtin(FirstWrite, Promote), builtin(DatabaseDNS, FirstWrite)},
		beside,
		[]Step{builtin(DNS, FirstWrite, Scale), builtin(Verify, DNS, DatabaseDNS)})
}

func builtin(kind Kind, needs ...Kind) Step {
	step := Step{ID: StepID(kind), Kind: kind, Deadline: Deadline(kind)}
	for _, need := range needs {
		step.Needs = append(step.Needs, StepID(need))
	}
	return step
}
