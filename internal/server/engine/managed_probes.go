package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/engine/rds"
	"github.com/failoverd/failoverd/internal/platform/distance"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/observe"
)

// endpointKey is all that a probe of a managed database depends on. It leaves out the
// epoch, so that the last heartbeat of a lost primary is remembered through a rollback.
type endpointKey struct {
	service        model.ServiceName
	region         model.RegionName
	member         model.ManagedMember
	login          model.Login
	primary        bool
	patience, slow time.Duration
}

type endpointProbe struct {
	history *detector.History
	health  model.EndpointHealth
	// latest is when the call that health tells of began.
	latest time.Time
	// beaten is when the last heartbeat was committed or read.
	beaten time.Time
}

// endpoints are this server's probes of managed databases.
type endpoints struct {
	mu      sync.Mutex
	running map[endpointKey]*endpointProbe
}

func wantedEndpoints(current *state.State) (keys []endpointKey) {
	for name, spec := range current.Topology.Services {
		if spec.Managed == nil {
			continue
		}
		for region, member := range spec.Managed.Members {
			primary := current.Service(name).Managed.Writes(region)
			keys = append(keys, endpointKey{
				name, region, member, spec.Managed.Login, primary, spec.Failover.Lease.Std(), spec.Failover.SlowAfter.Std(),
			})
		}
	}
	return keys
}

// probeEndpoint begins a call five times in a lease, whether or not the last has ended.
func (m *managed) probeEndpoint(ctx context.Context, key endpointKey) {
	database := rds.Database{
		Dir: m.dir.Path, Spec: model.Managed{Login: key.login, Members: map[model.RegionName]model.ManagedMember{key.region: key.member}},
	}
	all, probe := &m.endpoints, &endpointProbe{
		history: detector.NewHistory(time.Now(), key.patience, key.slow), health: model.EndpointHealth{Primary: key.primary},
	}
	all.mu.Lock()
	if all.running == nil {
		all.running = map[endpointKey]*endpointProbe{}
	}
	all.running[key] = probe
	all.mu.Unlock()
	record, end := m.probed.Track(metrics.Target{Service: key.service, Kind: metrics.ProbeManaged, Region: key.region})
	defer end()
	var calls sync.WaitGroup
	defer calls.Wait()
	for alive := true; alive; alive = watch.Sleep(ctx, min(key.patience/5, 2*time.Second), nil) {
		calls.Go(func() {
			began := time.Now()
			callCtx, cancel := context.WithTimeout(ctx, key.patience)
			defer cancel()
			callCtx, meter := distance.Measure(callCtx)
			reading, err := database.Probe(callCtx, key.region, key.primary)
			if ctx.Err() == nil {
				record(began, err)
			}
			all.mu.Lock()
			defer all.mu.Unlock()
			probe.history.Record(observe.AfterTravel(callCtx, began, meter), time.Now(), err)
			probe.record(began, reading, err, key.patience)
		})
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.running[key] == probe {
		delete(all.running, key)
	}
}

func (p *endpointProbe) record(began time.Time, reading rds.Reading, err error, patience time.Duration) {
	if began.Before(p.latest) {
		return
	}
	p.latest, p.health.Writable, p.health.Recovering, p.health.Trouble = began, reading.Writable, reading.Recovering, ""
	if err == nil {
		p.health.Beat, p.beaten = reading.Beat.UTC(), began
		return
	}
	p.health.Trouble = fmt.Sprintf("%.300v", err)
	if p.health.Primary && errors.Is(err, detector.ErrOverloaded) && began.Sub(p.beaten) > patience {
		// It has lived on with no heartbeat, so the last no longer says what a replica lacks.
		p.health.Beat = time.Time{}
	}
}

// vote fills in the votes with the probes that a state calls for.
func (e *endpoints) vote(current *state.State, votes map[model.ServiceName]model.Vote, now time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, key := range wantedEndpoints(current) {
		probe, vote := e.running[key], votes[key.service]
		if probe == nil {
			continue
		} else if vote.Endpoints == nil {
			vote.Endpoints = map[model.RegionName]model.EndpointHealth{}
		}
		probe.health.Health = probe.history.Vote(now)
		vote.Endpoints[key.region], votes[key.service] = probe.health, vote
	}
}
