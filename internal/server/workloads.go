package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/provider/capacity"
)

// workloadWait bounds a call to a workload through another server.
const workloadWait = time.Minute

// driver calls a capacity's workload in a region with this server's own credentials.
func (s *server) driver(spec model.Capacity, region model.RegionName) capacity.Driver {
	return capacity.Open(spec.Workloads[region], s.state.Get().Topology.Regions[region].AWS, s.dir.Path)
}

// reaches reports whether a server could call a workload. Inside Kubernetes, each sees only its own cluster.
func reaches(topology model.Topology, server model.MemberName, spec model.Capacity, region model.RegionName) bool {
	return !spec.Workloads[region].InCluster() || topology.Servers[server].Region == region
}

// workload returns a way to a capacity's workload in a region, from whichever server leads.
func (s *server) workload(service model.ServiceName, spec model.Capacity, region model.RegionName) (capacity.Workload, error) {
	current, id := s.state.Get(), spec.Workloads[region].In(region)
	if _, known := spec.Workloads[region]; !known {
		return nil, fmt.Errorf("%s is not a region of %s", region, service)
	}
	for _, name := range s.serversUp(current) {
		if reaches(current.Topology, name, spec, region) {
			return s.workloadThrough(name, service, spec, region), nil
		}
	}
	return nil, fmt.Errorf("the %s has no kubeconfig, and no server in %s is up to call it", id, region)
}

func (s *server) workloadThrough(name model.MemberName, service model.ServiceName, spec model.Capacity, region model.RegionName) capacity.Workload {
	if name == s.name {
		return s.driver(spec, region)
	}
	return relayed{s, name, api.WorkloadOrder{Service: service, Workload: spec.Workloads[region].In(region)}}
}

// relayed is a workload that another server calls.
type relayed struct {
	from    *server
	through model.MemberName
	order   api.WorkloadOrder
}

func (r relayed) Read(ctx context.Context) (api.Reading, error) { return r.ask(ctx) }

func (r relayed) Resize(ctx context.Context, change api.Resize) error {
	r.order.Resize = &change
	_, err := r.ask(ctx)
	return err
}

func (r relayed) Try(ctx context.Context) error {
	r.order.Try = true
	_, err := r.ask(ctx)
	return err
}

func (r relayed) ask(ctx context.Context) (api.Reading, error) {
	return askServer[api.Reading](ctx, r.from, r.through, api.RouteWorkload, r.order, workloadWait)
}

// relayWorkload is the other end of [relayed].
func (s *server) relayWorkload(ctx context.Context, r api.Request[api.WorkloadOrder]) (reading api.Reading, err error) {
	spec, region, known := s.state.Get().Topology.Services[r.Body.Service].FindWorkload(r.Body.Workload)
	switch driver := s.driver(spec, region); {
	case !known:
		err = fmt.Errorf("it does not know of the %s yet", r.Body.Workload)
	case r.Body.Try:
		err = driver.Try(ctx)
	case r.Body.Resize != nil:
		err = driver.Resize(ctx, *r.Body.Resize)
	default:
		reading, err = driver.Read(ctx)
	}
	if err != nil {
		return reading, fmt.Errorf("through %s: %w", s.name, err)
	}
	return reading, nil
}

// tryWorkloads has each server that would be left show that it may resize the
// workloads of a region. They take turns, since AWS refuses two updates at once.
func (s *server) tryWorkloads(ctx context.Context, view policy.View, region model.RegionName) (tried int, err error) {
	topology := view.Cluster.Topology
	for _, spec := range view.Spec.Capacity {
		if !spec.Native() {
			continue
		}
		if _, err := s.workload(view.Name, spec, region); err != nil {
			return 0, err
		}
		for _, name := range s.serversUp(view.Cluster) {
			leaving := topology.Servers[name].Region == view.ActiveRegion && len(topology.Servers) > 1
			if !leaving && reaches(topology, name, spec, region) {
				if err := s.workloadThrough(name, view.Name, spec, region).Try(ctx); err != nil {
					return 0, fmt.Errorf("%s could not resize the %s: %w", name, spec.Workloads[region].In(region), err)
				}
			}
		}
		tried++
	}
	return tried, nil
}

// eachCapacity does something for all of a service's capacities at once, so that a slow one holds up no other.
func eachCapacity(specs []model.Capacity, do func(int, model.Capacity) error) []error {
	failures := make([]error, len(specs))
	var calls sync.WaitGroup
	for i, spec := range specs {
		calls.Go(func() { failures[i] = do(i, spec) })
	}
	calls.Wait()
	return failures
}

// unlessMoved does something that must not outlast the start of another run of a service: a
// failover may need the very capacity that it takes away.
func (s *server) unlessMoved(ctx context.Context, service model.ServiceName, after model.RunID, do func(context.Context) error) error {
	moved := func(current *state.State) bool {
		last, _ := current.LatestRun(service)
		return last.ID > after
	}
	if moved(s.state.Get()) {
		return errors.New("the service is moving")
	}
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher.Go(func() {
		_, _ = s.state.Until(ctx, moved)
		cancel()
	})
	return do(ctx)
}
