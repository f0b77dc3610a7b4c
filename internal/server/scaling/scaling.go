// Package scaling resizes a service's workloads for a move, and puts their sizes back afterwards.
package scaling

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/capacity"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/store"
	"github.com/failoverd/failoverd/runbooks"
)

// Scaler calls the providers of capacity.
type Scaler struct {
	Dir          nodedir.Dir
	Log          *slog.Logger
	Store        *store.Store
	Peers        *peers.Pool
	Observations *observe.Observations
}

// ScaleUp scales a region up, unless the service never left it.
func (s *Scaler) ScaleUp(ctx context.Context, run state.Run, view policy.View, region model.RegionName) (string, error) {
	if region == run.From.Region && region == view.ActiveRegion {
		return fmt.Sprintf("%s stays in %s", run.Service, region), nil
	}
	return scaleAll(view.Spec.Capacity, region, func(i int, spec model.Capacity) (string, error) {
		count := view.Sizes.Count(spec, view.Spec.Home)
		request := scaleRequest(run, region, i, spec, count)
		if !spec.Native() {
			return strconv.Itoa(count), capacity.New(spec, s.Dir.Path).Scale(ctx, request)
		}
		workload, err := s.workload(run.Service, spec, region)
		if err != nil {
			return "", err
		}
		return strconv.Itoa(count), capacity.Raiser{
			Spec: spec, Workload: workload, Save: s.saver(run.ID, spec, region, false),
		}.Scale(ctx, request)
	})
}

// saver commits a workload's size before this run changes it.
func (s *Scaler) saver(run model.RunID, spec model.Capacity, region model.RegionName, lowering bool) capacity.Save {
	return func(ctx context.Context, size model.Size) error {
		_, err := s.Store.Propose(ctx, "", commands.SaveCapacity{
			Run: run, Workload: spec.Workloads[region].In(region), Size: size, Lowering: lowering,
		})
		return err
	}
}

// ScaleDown leaves the region that a planned run has left at its standby size.
func (s *Scaler) ScaleDown(ctx context.Context, run state.Run, view policy.View) (string, error) {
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
			return strconv.Itoa(spec.Standby), capacity.New(spec, s.Dir.Path).Scale(ctx, scaleRequest(run, region, i, spec, spec.Standby))
		}
		said := "what it ran"
		if _, raised := view.Sizes.Raised[spec.Workloads[region].In(region)]; raised {
			size, err := s.putBack(ctx, view, spec, region)
			if said = strconv.Itoa(size.Desired); err != nil {
				return "", err
			}
		}
		if region != view.Spec.Home || !spec.LowersHome {
			return said, nil
		}
		return s.lower(ctx, run, spec, region)
	})
}

// lower leaves a workload at its standby size.
func (s *Scaler) lower(ctx context.Context, run state.Run, spec model.Capacity, region model.RegionName) (string, error) {
	workload, err := s.workload(run.Service, spec, region)
	if err != nil {
		return "", err
	}
	_, size, err := capacity.Set(ctx, workload, s.saver(run.ID, spec, region, true), func(now api.Reading) model.Size {
		return capacity.Lowered(now, spec.Standby)
	})
	if err != nil {
		return "", fmt.Errorf("scale the %s to %d: %w", spec.Workloads[region].In(region), spec.Standby, err)
	}
	return strconv.Itoa(size.Desired), nil
}

// scaleAll sets every capacity in a region, all at once, and says to what.
func scaleAll(specs []model.Capacity, region model.RegionName, scale func(int, model.Capacity) (string, error)) (string, error) {
	counts := make([]string, len(specs))
	err := errors.Join(watch.AtOnce(specs, func(i int, spec model.Capacity) (err error) {
		counts[i], err = scale(i, spec)
		return err
	})...)
	if counts = slices.DeleteFunc(counts, func(count string) bool { return count == "" }); len(counts) == 0 {
		return "there is no capacity to scale", err
	}
	return fmt.Sprintf("%s is scaled to %s", region, state.List(counts)), err
}

func scaleRequest(run state.Run, region model.RegionName, i int, spec model.Capacity, count int) capacity.Request {
	request := capacity.Request{
		Service: run.Service, Region: region, Count: count, Epoch: run.HookEpoch(), Run: uint64(run.ID), Step: "scale",
	}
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

// StandBy has every hook and webhook set a region to its standby size, unless another run starts.
func (s *Scaler) StandBy(ctx context.Context, run state.Run, region model.RegionName) (said string, err error) {
	specs := s.Store.Get().Topology.Services[run.Service].Capacity
	if !slices.ContainsFunc(specs, func(spec model.Capacity) bool { return !spec.Native() }) {
		return "", nil
	}
	err = s.unlessMoved(ctx, run.Service, run.ID, func(ctx context.Context) (err error) {
		said, err = scaleAll(specs, region, func(i int, spec model.Capacity) (string, error) {
			if spec.Native() {
				return "", nil
			}
			return strconv.Itoa(spec.Standby), capacity.New(spec, s.Dir.Path).Scale(ctx, scaleRequest(run, region, i, spec, spec.Standby))
		})
		return err
	})
	return said, err
}

// Unscale puts back the region that a run scaled up and then did not use. Spare
// capacity harms nobody, so it makes one attempt. Workloads are left to [Scaler.Run].
func (s *Scaler) Unscale(ctx context.Context, run state.Run) {
	region := run.Planned.Region
	if run.Traits().Delegates || !run.Runbook.Has(runbooks.Scale) ||
		s.Store.Get().Topology.Services[run.Service].Strategy == model.ActiveActive {
		return
	}
	if region == run.From.Region || region == s.Store.Get().Service(run.Service).ActiveRegion || (run.Promoted && region == run.To.Region) {
		return
	}
	if _, err := s.StandBy(ctx, run, region); err != nil {
		s.Log.Warn("cannot scale a region back down", "service", run.Service, "region", region, "run", run.ID, "error", err)
	}
}
