package server

import (
	"context"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/provider/capacity"
	"github.com/failoverd/failoverd/internal/provider/notify"
)

// providerChecks are the calls, none of which writes, by which this server shows that it
// reaches the workloads and the SNS topics that a service's failover would use.
func (s *server) providerChecks(ctx context.Context, view policy.View) (checks []func() error) {
	add := func(user string, check func() error) {
		checks = append(checks, func() error {
			if err := check(); err != nil {
				return fmt.Errorf("%s: %w", user, err)
			}
			return nil
		})
	}
	topology := view.Cluster.Topology
	target, _ := view.FailoverTarget()
	for _, spec := range view.Spec.Capacity {
		if workload, there := spec.Workloads[target.Region]; there && reaches(topology, s.name, spec, target.Region) {
			add("the "+string(workload.In(target.Region)), func() error {
				_, err := s.driver(spec, target.Region).Read(ctx)
				return err
			})
		}
	}
	for name, channel := range topology.Notifications {
		if channel.Driver == model.ChannelSNS && channel.Takes(model.TopicMessage, view.Name) {
			add("the channel "+string(name), func() error { return notify.CheckTopic(ctx, channel, s.dir.Path) })
		}
	}
	return checks
}

// headroom is the most that a region could run, by its provider and by the capacity's hook.
func (s *server) headroom(ctx context.Context, view policy.View, spec model.Capacity, region model.RegionName) model.Headroom {
	var rooms []model.Headroom
	if spec.Native() {
		if !reaches(view.Cluster.Topology, s.name, spec, region) {
			return model.Headroom{Error: fmt.Sprintf("it has no kubeconfig, and no server in %s is up to call it", region)}
		}
		room, err := s.driver(spec, region).Headroom(ctx)
		if rooms = append(rooms, room); err != nil {
			return model.Headroom{Error: err.Error()}
		}
	}
	if spec.Headroom != "" {
		request := capacity.Request{Service: view.Name, Region: region, Count: view.Sizes.Count(spec, view.Spec.Home), Epoch: view.Epoch, Step: "headroom"}
		most, err := capacity.Headroom(ctx, spec, s.dir.Path, request)
		if rooms = append(rooms, model.Headroom{Most: most}); err != nil {
			return model.Headroom{Error: err.Error()}
		}
	}
	return slices.MinFunc(rooms, func(a, b model.Headroom) int { return a.Most - b.Most })
}
