package model

import (
	"slices"

	"github.com/failoverd/failoverd/runbooks"
)

// Dependencies lists the services that one depends on, directly or not.
func (t Topology) Dependencies(name ServiceName) []ServiceName {
	return reachable(name, func(name ServiceName) []ServiceName { return t.Services[name].DependsOn })
}

// Needed lists the other services that one cannot move or serve without.
func (t Topology) Needed(name ServiceName) []ServiceName {
	return slices.Compact(slices.Sorted(slices.Values(append(t.Dependencies(name), t.Called(name)...))))
}

// Called lists the services that a service's own runbooks move.
func (t Topology) Called(name ServiceName) (services []ServiceName) {
	own := t.Services[name].Runbooks
	books := func(book RunbookName) (called []RunbookName) {
		for _, step := range t.Runbooks[book].Steps {
			if step.Kind == runbooks.Call {
				services, called = append(services, ServiceName(step.With.Service)), append(called, RunbookName(step.With.Runbook))
			}
		}
		return called
	}
	reachable(own.Failover, books)
	reachable(own.Switchover, books)
	return services
}

// reachable lists what can be reached from a start in one step or more.
func reachable[T comparable](start T, next func(T) []T) (found []T) {
	seen := map[T]bool{}
	for queue := slices.Clone(next(start)); len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]], found = true, append(found, queue[0])
			queue = append(queue, next(queue[0])...)
		}
	}
	return found
}
