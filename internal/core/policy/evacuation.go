package policy

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// Evacuation returns the runbook that moves every service out of a region, each
// after those that it depends on. Its steps are in an order that allows that.
func Evacuation(cluster *state.State, region model.RegionName) runbooks.Runbook {
	names := slices.DeleteFunc(cluster.Topology.ServiceNames(), func(name model.ServiceName) bool {
		view := NewView(cluster, name, time.Time{})
		return view.Epoch == 0 || view.Ownership.Released || view.HasLeft(region)
	})
	dependencies := map[model.ServiceName][]model.ServiceName{}
	for _, name := range names {
		dependencies[name] = cluster.Topology.Dependencies(name)
	}
	// A service has all the dependencies of its dependencies, and them too.
	slices.SortStableFunc(names, func(a, b model.ServiceName) int { return len(dependencies[a]) - len(dependencies[b]) })
	book := runbooks.Runbook{Name: string(state.Evacuation)}
	for _, name := range names {
		step := runbooks.Step{
			ID: runbooks.StepID(name), Kind: runbooks.Call, Deadline: runbooks.Deadline(runbooks.Call),
			With: runbooks.Parameters{Service: string(name)},
		}
		for _, dependency := range names {
			if slices.Contains(dependencies[name], dependency) {
				step.Needs = append(step.Needs, runbooks.StepID(dependency))
			}
		}
		book.Steps = append(book.Steps, step)
	}
	return book
}

// HasLeft reports whether neither the service's primary nor its records are in a region.
func (v View) HasLeft(region model.RegionName) bool {
	return v.Here().Region != region && v.ActiveRegion != region
}

// IsAt reports whether the service is at a region or a node.
func (v View) IsAt(place string) bool {
	return place != "" && !v.Managed.Promoting() && v.Here().Region == v.ActiveRegion &&
		(string(v.Holder) == place || string(v.ActiveRegion) == place)
}
