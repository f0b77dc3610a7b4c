package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/provider/capacity"
	"github.com/failoverd/failoverd/runbooks"
)

func (e execution) scaleUp(ctx context.Context) (string, error) {
	run, _ := e.look()
	return e.enter(ctx, run.Planned.Region)
}

// enter scales a region up, unless the service never left it.
func (e execution) enter(ctx context.Context, region model.RegionName) (string, error) {
	run, view := e.look()
	if region == run.From.Region && region == view.ActiveRegion {
		return fmt.Sprintf("%s stays in %s", run.Service, region), nil
	}
	return scaleAll(view.Spec.Capacity, region, func(i int, spec model.Capacity) (string, error) {
		count := view.Sizes.Count(spec, view.Spec.Home)
		request := scaleRequest(run, region, i, spec, count)
		if !spec.Native() {
			return strconv.Itoa(count), capacity.New(spec, e.dir.Path).Scale(ctx, request)
		}
		workload, err := e.workload(run.Service, spec, region)
		if err != nil {
			return "", err
		}
		return strconv.Itoa(count), capacity.Raiser{Spec: spec, Workload: workload, Save: e.saver(spec, region, false)}.Scale(ctx, request)
	})
}

// saver commits a workload's size before this run changes it.
func (e execution) saver(spec model.Capacity, region model.RegionName, lowering bool) capacity.Save {
	return func(ctx context.Context, size model.Size) error {
		_, err := e.propose(ctx, "", state.SaveCapacity{Run: e.id, Workload: spec.Workloads[region].In(region), Size: size, Lowering: lowering})
		return err
	}
}

func (e execution) scaleDown(ctx context.Context) (string, error) {
	run, view := e.look()
	switch {
	case view.Spec.Strategy == model.ActiveActive:
		return "every region stays at its full size", nil
	case run.To.Region == run.From.Region:
		return fmt.Sprintf("%s stays in %s", run.Service, run.To.Region), nil
	case run.Traits().Unplanned:
		return "a failover scales nothing down", nil
	}
	region := run.From.Region
	return scaleAll(view.Spec.Capacity, region, func(i int, spec model.Capacity) (string, error) {
		if !spec.Native() {
			return strconv.Itoa(spec.Standby), capacity.New(spec, e.dir.Path).Scale(ctx, scaleRequest(run, region, i, spec, spec.Standby))
		}
		said := "what it ran"
		if _, raised := view.Sizes.Raised[spec.Workloads[region].In(region)]; raised {
			size, err := e.putBack(ctx, view, spec, region)
			if said = strconv.Itoa(size.Desired); err != nil {
				return "", err
			}
		}
		if region != view.Spec.Home || !spec.LowersHome {
			return said, nil
		}
		return e.lower(ctx, run.Service, spec, region)
	})
}

// lower leaves a workload at its standby size.
func (e execution) lower(ctx context.Context, service model.ServiceName, spec model.Capacity, region model.RegionName) (string, error) {
	workload, err := e.workload(service, spec, region)
	if err != nil {
		return "", err
	}
	_, size, err := capacity.Set(ctx, workload, e.saver(spec, region, true), func(now api.Reading) model.Size { return capacity.Lowered(now, spec.Standby) })
	if err != nil {
		return "", fmt.Errorf("scale the %s to %d: %w", spec.Workloads[region].In(region), spec.Standby, err)
	}
	return strconv.Itoa(size.Desired), nil
}

// scaleAll sets every capacity in a region, all at once, and says to what.
func scaleAll(specs []model.Capacity, region model.RegionName, scale func(int, model.Capacity) (string, error)) (string, error) {
	counts := make([]string, len(specs))
	err := errors.Join(eachCapacity(specs, func(i int, spec model.Capacity) (err error) {
		counts[i], err = scale(i, spec)
		return err
	})...)
	if counts = slices.DeleteFunc(counts, func(count string) bool { return count == "" }); len(counts) == 0 {
		return "there is no capacity to scale", err
	}
	return fmt.Sprintf("%s is scaled to %s", region, state.List(counts)), err
}

func scaleRequest(run state.Run, region model.RegionName, i int, spec model.Capacity, count int) capacity.Request {
	request := capacity.Request{Service: run.Service, Region: region, Count: count, Epoch: run.HookEpoch(), Run: uint64(run.ID), Step: "scale"}
	if count < spec.Active {
		request.Step = "scale-down"
	}
	if run.Drill != nil {
		request.Epoch, request.Step = run.Epoch, "rehearsal"
	}
	if i > 0 {
		request.Step += "-" + strconv.Itoa(i+1)
	}
	return request
}

// standBy has every hook and webhook set a region to its standby size, unless another run starts.
func (s *server) standBy(ctx context.Context, run state.Run, region model.RegionName) (said string, err error) {
	specs := s.state.Get().Topology.Services[run.Service].Capacity
	if !slices.ContainsFunc(specs, func(spec model.Capacity) bool { return !spec.Native() }) {
		return "", nil
	}
	err = s.unlessMoved(ctx, run.Service, run.ID, func(ctx context.Context) (err error) {
		said, err = scaleAll(specs, region, func(i int, spec model.Capacity) (string, error) {
			if spec.Native() {
				return "", nil
			}
			return strconv.Itoa(spec.Standby), capacity.New(spec, s.dir.Path).Scale(ctx, scaleRequest(run, region, i, spec, spec.Standby))
		})
		return err
	})
	return said, err
}

// unscale puts back the region that a run scaled up and then did not use. Spare
// capacity harms nobody, so it makes one attempt. Workloads are left to [server.keepSize].
func (s *server) unscale(ctx context.Context, run state.Run) {
	region := run.Planned.Region
	if run.Traits().Delegates || !run.Runbook.Has(runbooks.Scale) || s.state.Get().Topology.Services[run.Service].Strategy == model.ActiveActive {
		return
	}
	if region == run.From.Region || region == s.state.Get().Service(run.Service).ActiveRegion || (run.Promoted && region == run.To.Region) {
		return
	}
	if _, err := s.standBy(ctx, run, region); err != nil {
		s.log.Warn("cannot scale a region back down", "service", run.Service, "region", region, "run", run.ID, "error", err)
	}
}
