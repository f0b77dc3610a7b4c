package scaling

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/provider/capacity"
	"github.com/failoverd/failoverd/internal/server/peers"
)

// workloadWait bounds a call to a workload through another server.
const workloadWait = time.Minute

// Driver calls a capacity's workload in a region with this server's own credentials.
func (s *Scaler) Driver(spec model.Capacity, region model.RegionName) capacity.Driver {
	return capacity.Open(spec.Workloads[region], s.Store.Get().Topology.Regions[region].AWS, s.Dir.Path)
}

// Reaches reports whether a server could call a workload. Inside Kubernetes, each sees only its own cluster.
func Reaches(topology model.Topology, server model.MemberName, spec model.Capacity, region model.RegionName) bool {
	return !spec.Workloads[region].InCluster() || topology.Servers[server].Region == region
}

// workload returns a way to a capacity's workload in a region, from whichever server leads.
func (s *Scaler) workload(service model.ServiceName, spec model.Capacity, region model.RegionName) (capacity.Workload, error) {
	current, id := s.Store.Get(), spec.Workloads[region].In(region)
	if _, known := spec.Workloads[region]; !known {
		return nil, fmt.Errorf("%s is not a region of %s", region, service)
	}
	for _, name := range s.Observations.ServersUp(current) {
		if Reaches(current.Topology, name, spec, region) {
			return s.workloadThrough(name, service, spec, region), nil
		}
	}
	return nil, fmt.Errorf("the %s has no kubeconfig, and no server in %s is up to call it", id, region)
}

func (s *Scaler) workloadThrough(
	name model.MemberName, service model.ServiceName, spec model.Capacity, region model.RegionName,
) capacity.Workload {
	if name == s.Store.Self {
		return s.Driver(spec, region)
	}
	return relayed{s.Peers, name, api.WorkloadOrder{Service: service, Workload: spec.Workloads[region].In(region)}}
}

// relayed is a workload that another server calls.
type relayed struct {
	from    *peers.Pool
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
	return peers.AskServer[api.Reading](ctx, r.from, r.through, api.RouteWorkload, r.order, workloadWait)
}

// Relay is the other end of [relayed].
func (s *Scaler) Relay(ctx context.Context, r api.Request[api.WorkloadOrder]) (reading api.Reading, err error) {
	spec, region, known := s.Store.Get().Topology.Services[r.Body.Service].FindWorkload(r.Body.Workload)
	switch driver := s.Driver(spec, region); {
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
		return reading, fmt.Errorf("through %s: %w", s.Store.Self, err)
	}
	return reading, nil
}

// TryWorkloads has each server that would be left show that it may resize the
// workloads of a region. They take turns, since AWS refuses two updates at once.
func (s *Scaler) TryWorkloads(ctx context.Context, view policy.View, region model.RegionName) (tried int, err error) {
	topology := view.Cluster.Topology
	for _, spec := range view.Spec.Capacity {
		if !spec.Native() {
			continue
		}
		if _, err := s.workload(view.Name, spec, region); err != nil {
			return 0, err
		}
		for _, name := range s.Observations.ServersUp(view.Cluster) {
			leaving := topology.Servers[name].Region == view.ActiveRegion && len(topology.Servers) > 1
			if !leaving && Reaches(topology, name, spec, region) {
				if err := s.workloadThrough(name, view.Name, spec, region).Try(ctx); err != nil {
					return 0, fmt.Errorf("%s could not resize the %s: %w", name, spec.Workloads[region].In(region), err)
				}
			}
		}
		tried++
	}
	return tried, nil
}

// unlessMoved does something that must not outlast the start of another run of a service: a
// failover may need the very capacity that it takes away.
func (s *Scaler) unlessMoved(ctx context.Context, service model.ServiceName, after model.RunID, do func(context.Context) error) error {
	moved := func(current *state.State) bool {
		last, _ := current.LatestRun(service)
		return last.ID > after
	}
	if moved(s.Store.Get()) {
		return errors.New("the service is moving")
	}
	ctx, stop := s.Store.CancelWhen(ctx, moved)
	defer stop()
	return do(ctx)
}

// Headroom is the most that a region could run, by its provider and by the capacity's hook.
func (s *Scaler) Headroom(ctx context.Context, view policy.View, spec model.Capacity, region model.RegionName) summary.Headroom {
	var rooms []summary.Headroom
	if spec.Native() {
		if !Reaches(view.Cluster.Topology, s.Store.Self, spec, region) {
			return summary.Headroom{Error: fmt.Sprintf("it has no kubeconfig, and no server in %s is up to call it", region)}
		}
		room, err := s.Driver(spec, region).Headroom(ctx)
		if rooms = append(rooms, room); err != nil {
			return summary.Headroom{Error: err.Error()}
		}
	}
	if spec.Headroom != "" {
		request := capacity.Request{
			Service: view.Name, Region: region, Count: view.Sizes.Count(spec, view.Spec.Home), Epoch: view.Epoch, Step: "headroom",
		}
		most, err := capacity.Headroom(ctx, spec, s.Dir.Path, request)
		if rooms = append(rooms, summary.Headroom{Most: most}); err != nil {
			return summary.Headroom{Error: err.Error()}
		}
	}
	return slices.MinFunc(rooms, func(a, b summary.Headroom) int { return a.Most - b.Most })
}
