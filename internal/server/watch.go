package server

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/drills"
)

// watcher is this server's part as a drill's client. It is not the leader's, so
// that it goes on through an election.
type watcher struct {
	sync.Mutex
	// ctx ends with the server.
	ctx    context.Context
	client *drills.Client
	stop   func()
	final  *model.Measured
}

// keepWatch stops the client once its drill has ended, however that did.
func (s *server) keepWatch(ctx context.Context) {
	w := &s.watcher
	for alive := true; alive; {
		w.Lock()
		w.ctx, alive = ctx, ctx.Err() == nil
		if w.client != nil {
			if run, _ := s.state.Get().Run(w.client.Run); run.Status != model.RunRunning || !alive {
				w.stop()
				w.client, w.final = nil, nil
			}
		}
		w.Unlock()
		watch.Sleep(ctx, time.Second, nil)
	}
}

func (s *server) watch(ctx context.Context, r api.Request[api.WatchOrder]) (_ model.Measured, err error) {
	w := &s.watcher
	w.Lock()
	defer w.Unlock()
	run, _ := s.state.Get().Run(r.Body.Run)
	switch watching := w.client != nil && w.client.Run == r.Body.Run; {
	case watching:
	case !r.Body.Start:
		return model.Measured{}, model.Errorf(model.CodeNotFound, "%s, the drill's client, has restarted", s.name)
	case run.Drill == nil || w.ctx == nil:
		return model.Measured{}, model.Errorf(model.CodeUnavailable, "%s does not know of run %d yet", s.name, r.Body.Run)
	default:
		if w.client != nil {
			w.stop()
		}
		w.client, w.final = s.drillClient(run), nil
		w.stop = w.client.Start(w.ctx)
	}
	if r.Body.Finish && w.final == nil {
		w.stop()
		final, err := w.client.Count(ctx)
		if err != nil {
			return final, fmt.Errorf("cannot tell which writes were lost: %w", err)
		}
		w.final = &final
	}
	if w.final != nil {
		return *w.final, nil
	}
	return w.client.Measured(), nil
}

func (s *server) drillClient(run state.Run) *drills.Client {
	current := s.state.Get()
	probes := probes{dir: s.dir}
	return &drills.Client{
		Run: run.ID, Service: current.Topology.Services[run.Service],
		Lookup: func(ctx context.Context, name model.DomainName) (model.Host, error) {
			return lookUp(ctx, current, run.Service, name)
		},
		Named: func() model.Placement {
			service := s.state.Get().Service(run.Service)
			return model.Placement{Node: service.Named, Region: service.ActiveRegion}
		},
		Login: func(node model.MemberName) pgsession.Target {
			return login(s.dir.Credentials, run.Service, node, usesPasswords(s.state.Get(), run.Service))
		},
		Probe: func(ctx context.Context, region model.RegionName) (err error) {
			for key := range wantedProbes(current) {
				if key.service == run.Service && key.node == "" && key.region == region {
					err = cmp.Or(err, probes.build(key, nil).Check(ctx))
				}
			}
			return err
		},
	}
}

// lookUp asks all of a name's servers at once, as a resolver with no patience would.
// The client has a cache of its own, so it asks resolvers only where no server is known.
func lookUp(ctx context.Context, current *state.State, service model.ServiceName, name model.DomainName) (model.Host, error) {
	type answer struct {
		record dnsctl.Record
		err    error
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	zone, _ := current.Topology.ZoneOf(name)
	sources := authorities(current, service, zone)
	if len(sources) == 0 {
		sources = resolvers(current.Topology.Zones[zone])
	}
	asked := dnsctl.Record{Name: string(name)}
	for _, record := range current.Topology.Services[service].Records {
		if record.Name == name {
			asked.Aliases = aliases(record)
		}
	}
	answers := make(chan answer, len(sources))
	for _, source := range sources {
		asking.Go(func() {
			record, err := source.ask(ctx, current.Topology.Zones[zone], asked)
			answers <- answer{record, err}
		})
	}
	err := fmt.Errorf("no server is known to answer for %s; set zones.%s.resolvers", name, zone)
	for range sources {
		a := <-answers
		if err = a.err; err == nil {
			return model.Host(a.record.Targets[0]), nil
		}
	}
	return "", err
}
