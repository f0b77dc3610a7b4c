package server

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/failoverd/failoverd/internal/capacity"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/state"
	"github.com/failoverd/failoverd/runbooks"
)

func active(c config.Capacity) int  { return c.Active }
func standby(c config.Capacity) int { return c.Standby }

func (e execution) scaleUp(ctx context.Context) (string, error) {
	run, _ := e.look()
	return e.enter(ctx, run.Planned.Region)
}

// enter scales a region up, unless the service never left it.
func (e execution) enter(ctx context.Context, region config.RegionName) (string, error) {
	run, view := e.look()
	if region == run.From.Region && region == view.ActiveRegion {
		return fmt.Sprintf("%s stays in %s", run.Service, region), nil
	}
	return e.scale(ctx, run, region, active)
}

func (e execution) scaleDown(ctx context.Context) (string, error) {
	run, view := e.look()
	if view.Spec.Strategy == config.ActiveActive {
		return "every region stays at its full size", nil
	} else if run.To.Region == run.From.Region {
		return fmt.Sprintf("%s stays in %s", run.Service, run.To.Region), nil
	}
	return e.scale(ctx, run, run.From.Region, standby)
}

// scale sets every capacity of the run's service in a region, all at once.
func (s *server) scale(ctx context.Context, run state.Run, region config.RegionName, count func(config.Capacity) int) (string, error) {
	specs := s.state.Get().Topology.Services[run.Service].Capacity
	if len(specs) == 0 {
		return "there is no capacity to scale", nil
	}
	counts, failures := make([]string, len(specs)), make([]error, len(specs))
	var calls sync.WaitGroup
	for i, spec := range specs {
		counts[i] = strconv.Itoa(count(spec))
		request := capacity.Request{Service: run.Service, Region: region, Count: count(spec), Epoch: run.Epoch + 1, Run: uint64(run.ID), Step: "scale"}
		if count(spec) != spec.Active {
			request.Step = "scale-down"
		}
		if run.Drill != nil {
			request.Epoch, request.Step = run.Epoch, "rehearsal"
		}
		if i > 0 {
			request.Step += "-" + strconv.Itoa(i+1)
		}
		calls.Go(func() { failures[i] = capacity.New(spec, s.dir.Path).Scale(ctx, request) })
	}
	calls.Wait()
	return fmt.Sprintf("%s is scaled to %s", region, state.List(counts)), errors.Join(failures...)
}

// unscale puts back the region that a run scaled up and then did not use.
// Spare capacity harms nobody, so it makes one attempt.
func (s *server) unscale(ctx context.Context, run state.Run) {
	region := run.Planned.Region
	if run.Conducts() || !run.Runbook.Has(runbooks.Scale) || s.state.Get().Topology.Services[run.Service].Strategy == config.ActiveActive {
		return
	}
	if region == run.From.Region || region == s.state.Get().Services[run.Service].ActiveRegion || (run.Promoted && region == run.To.Region) {
		return
	}
	if _, err := s.scale(ctx, run, region, standby); err != nil {
		s.log.Warn("cannot scale a region back down", "service", run.Service, "region", region, "run", run.ID, "error", err)
	}
}
