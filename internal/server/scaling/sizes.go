package scaling

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/capacity"
)

const (
	// sampleEvery is how often the home region's size is read, unless readiness is checked more often.
	sampleEvery = 30 * time.Second
	// resampleAfter is when a count that has not changed is recorded again, to show that it is fresh.
	resampleAfter = time.Hour
)

// Run is the leader's work on workloads between runs. Each has a loop of its own.
func (s *Scaler) Run(ctx context.Context) {
	type kept struct {
		service  model.ServiceName
		workload model.WorkloadID
	}
	watch.Each(ctx, &s.Store.Paced, func(current *state.State) (all []kept) {
		for name, spec := range current.Topology.Services {
			sizes := current.Service(name).Sizes
			ids := slices.AppendSeq(slices.Collect(maps.Keys(sizes.Raised)), maps.Keys(sizes.Lowered))
			for _, each := range spec.Capacity {
				if each.LikeHome {
					ids = append(ids, each.Workloads[spec.Home].In(spec.Home))
				}
			}
			for _, id := range ids {
				all = append(all, kept{name, id})
			}
		}
		return all
	}, func(ctx context.Context, k kept) { s.keepSize(ctx, k.service, k.workload) })
}

// keepSize puts a workload's earlier size back once no move needs it, and samples one of the home region.
func (s *Scaler) keepSize(ctx context.Context, service model.ServiceName, id model.WorkloadID) {
	var sampled time.Time
	retries := backoff.ExponentialBackOff{InitialInterval: 3 * time.Second / 2, Multiplier: 2, MaxInterval: sampleEvery}
	retries.RandomizationFactor = 1.0 / 3
	for pause, failing := time.Duration(0), false; watch.Sleep(ctx, pause, nil); {
		view := s.Observations.View(s.Store.Get(), service)
		last, _ := view.Cluster.LatestRun(service)
		var err error
		switch spec, region, known := view.Spec.FindWorkload(id); {
		case !known && view.Sizes.Changed(id):
			_, err = s.Store.Propose(ctx, "", commands.ReleaseCapacity{
				Service: service, Workload: id, Wholly: true, After: last.ID, Outcome: "has left the topology, and stays as it is",
			})
		case !known:
		case view.ShouldRestoreSize(id, region):
			err = s.unlessMoved(ctx, service, last.ID, func(ctx context.Context) error {
				_, err := s.putBack(ctx, view, spec, region)
				return err
			})
		case spec.LikeHome && region == view.Spec.Home && view.HealthyAtHome() && !view.Sizes.Changed(id) &&
			time.Since(sampled) >= min(sampleEvery, view.Spec.Readiness.Every.Std()):
			sampled, err = time.Now(), s.sample(ctx, view, spec)
		}
		if err == nil {
			pause, failing = time.Second/2, false
			retries.Reset()
			continue
		}
		if !failing && ctx.Err() == nil {
			s.Log.Warn("cannot keep a workload's size", "service", service, "workload", id, "error", err)
		}
		pause, failing = min(retries.NextBackOff(), sampleEvery), true
	}
}

// sample records what the home region runs, for a failover that may not ask it.
func (s *Scaler) sample(ctx context.Context, view policy.View, spec model.Capacity) error {
	home := view.Spec.Home
	workload, err := s.workload(view.Name, spec, home)
	if err != nil {
		return err
	}
	reading, err := workload.Read(ctx)
	id := spec.Workloads[home].In(home)
	known := view.Sizes.Ran[id]
	if err != nil || (known.Count == reading.Size.Desired && view.Now.Sub(known.At) < resampleAfter) ||
		!s.Observations.View(s.Store.Get(), view.Name).HealthyAtHome() {
		return err
	}
	last, _ := view.Cluster.LatestRun(view.Name)
	_, err = s.Store.Propose(ctx, "",
		commands.SampleCapacity{Service: view.Name, Workload: id, Count: reading.Size.Desired, After: last.ID})
	return err
}

// putBack gives a workload the size that it had before it was raised. One that serves
// gets only the bounds that it had before any change, and keeps what it runs.
func (s *Scaler) putBack(ctx context.Context, view policy.View, spec model.Capacity, region model.RegionName) (model.Size, error) {
	id, serves := spec.Workloads[region].In(region), region == view.ActiveRegion
	workload, err := s.workload(view.Name, spec, region)
	if err != nil {
		return model.Size{}, err
	}
	_, size, err := capacity.Set(ctx, workload, nil, func(now api.Reading) model.Size {
		if serves {
			// A size that was lowered was not zero.
			return capacity.Released(now, cmp.Or(view.Sizes.Lowered[id], view.Sizes.Raised[id]))
		}
		return capacity.Earlier(now, view.Sizes.Raised[id])
	})
	if err != nil {
		return size, fmt.Errorf("put back the size of the %s: %w", id, err)
	}
	last, _ := view.Cluster.LatestRun(view.Name)
	_, err = s.Store.Propose(ctx, "", commands.ReleaseCapacity{
		Service: view.Name, Workload: id, Wholly: serves, After: last.ID, Outcome: "is back at " + size.String(),
	})
	return size, err
}
