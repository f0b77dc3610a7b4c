package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/runbooks"
)

// RunbookName names a runbook, built in or of the file.
type RunbookName string

// Runbooks are those of the file that a service uses in place of the built-in ones.
type Runbooks struct {
	Failover   RunbookName `json:"failover,omitempty"`
	Switchover RunbookName `json:"switchover,omitempty"`
}

// Runbook finds one of the file's runbooks, or a built-in one.
func (t Topology) Runbook(name RunbookName) (runbooks.Runbook, bool) {
	if book, ok := t.Runbooks[name]; ok {
		return book, true
	}
	return runbooks.Builtin(string(name))
}

// RunbookNames lists the built-in runbooks, and then the file's in order of name.
func (t Topology) RunbookNames() (names []RunbookName) {
	for _, book := range runbooks.Builtins() {
		names = append(names, RunbookName(book.Name))
	}
	return append(names, slices.Sorted(maps.Keys(t.Runbooks))...)
}

// FailoverRunbook names the runbook by which the service fails over.
func (s Service) FailoverRunbook() RunbookName {
	if s.Strategy == BackupRestore {
		return cmp.Or(s.Runbooks.Failover, RunbookName(runbooks.FailoverFromBackups().Name))
	}
	return cmp.Or(s.Runbooks.Failover, RunbookName(runbooks.Failover().Name))
}

// SwitchoverRunbook names the runbook by which the service switches over.
func (s Service) SwitchoverRunbook() RunbookName {
	return cmp.Or(s.Runbooks.Switchover, RunbookName(runbooks.Switchover().Name))
}

// RunbookProblem says why a runbook cannot be the service's failover or switchover, or nothing.
func (s Service) RunbookProblem(book runbooks.Runbook, switchover bool) string {
	switch {
	case switchover && s.Engine().HasAgents && !book.Has(runbooks.Drain):
		return "it has no drain step, by which a switchover loses nothing"
	case !switchover && (book.Has(runbooks.Drain) || book.Has(runbooks.Prepare)):
		return "it has a prepare or drain step, which needs a primary that runs"
	case !switchover && s.Strategy == BackupRestore && !book.Has(runbooks.Restore):
		return "it has no restore step, and the strategy is backup-restore"
	}
	for _, step := range book.Actions() {
		switch engine := s.Engine(); {
		case step.Kind != runbooks.SQL, engine.HasAgents:
		case engine.HasData:
			return fmt.Sprintf("its step %s runs SQL, which needs an agent; use a command", step.ID)
		default:
			return fmt.Sprintf("its step %s runs SQL, and the service has no database", step.ID)
		}
		for _, region := range s.Regions() {
			if len(step.With.URLs) > 0 && step.With.URLs[string(region)] == "" {
				return fmt.Sprintf("its step %s has no URL for %s", step.ID, region)
			}
		}
	}
	return ""
}

// RunbookVersion is a runbook as it was once applied. Its JSON is a stored format.
type RunbookVersion struct {
	runbooks.Runbook
	Applied time.Time `json:"applied,omitzero"`
	By      string    `json:"by,omitempty"`
}
