package observe

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Observer turns this server's probes and the renewals that it sees into votes,
// and tells every server as soon as one changes.
type Observer struct {
	Dir          nodedir.Dir
	Log          *slog.Logger
	Store        *store.Store
	Peers        *peers.Pool
	Observations *Observations
	Probed       *metrics.Probes
	Grantor      func() *lease.Grantor
	// Engines make the probes that only one kind of database has.
	Engines interface {
		Vote(*state.State, map[model.ServiceName]model.Vote, time.Time)
	}
	// Supersede is called when another server is of a later generation.
	Supersede func(by model.MemberName)
	// Incarnation and Generation are set before Run.
	Incarnation model.Incarnation
	Generation  model.Generation

	probes probes
	// leasedSince is when each service's present lease was first expected.
	leasedSince map[model.ServiceName]expectation
	latest      watch.Value[api.Observation]
}

type expectation struct {
	epoch fencing.Epoch
	terms fencing.TermsVersion
	at    fencing.Instant
}

// Run probes, votes and tells the others, until ctx ends.
func (o *Observer) Run(ctx context.Context) {
	var pushing sync.WaitGroup
	defer pushing.Wait()
	pushing.Go(func() { watch.Each(ctx, &o.Store.Paced, o.Peers.OtherServers, o.push) })
	o.probes = probes{dir: o.Dir, log: o.Log, results: o.Probed, running: map[probeKey]*runningProbe{}}
	defer o.probes.calls.Wait()
	var probed *state.State
	var posted fencing.Instant
	for {
		current, changed := o.Store.WatchAll()
		if current != probed {
			probed = current
			o.probes.keep(ctx, current)
		}
		next := api.Observation{
			Incarnation: o.Incarnation, Generation: o.Generation,
			Leading: o.Store.Leading.Load(), Index: current.Index, Votes: map[model.ServiceName]model.Vote{},
		}
		for name := range current.Topology.Services {
			next.Votes[name] = o.Vote(name, current.Service(name))
		}
		o.probes.vote(next.Votes, time.Now())
		o.Engines.Vote(current, next.Votes, time.Now())
		news := false
		o.latest.Update(func(last *api.Observation) bool {
			news, *last = differs(*last, next), next
			return news
		})
		if news || o.Store.Host.Now().Sub(posted) >= api.PushEvery {
			posted = o.Store.Host.Now()
			o.Observations.PutObservation(o.Store.Self, next)
		}
		if !watch.Sleep(ctx, store.Tick, changed) {
			return
		}
	}
}

// Vote is this server's opinion of a service's lease, to which the probes' results are added.
func (o *Observer) Vote(name model.ServiceName, service state.Service) model.Vote {
	last, now := o.Grantor().Last(name), o.Store.Host.Now()
	vote := model.Vote{
		Epoch: service.Epoch, Stamp: last.Stamp, Failures: map[string]string{},
		Databases: map[model.MemberName]detector.Health{}, Applications: map[model.RegionName]detector.Health{},
	}
	if !service.Leased() {
		delete(o.leasedSince, name)
		return vote
	}
	if o.leasedSince == nil {
		o.leasedSince = map[model.ServiceName]expectation{}
	}
	// A new holder, or one whose lease has just become shorter, gets a whole lease to be heard from.
	if since := o.leasedSince[name]; since.epoch != service.Epoch || since.terms != service.Terms[0].Version {
		o.leasedSince[name] = expectation{service.Epoch, service.Terms[0].Version, now}
	}
	heard := o.leasedSince[name].at
	if last.Epoch >= service.Epoch {
		heard = max(heard, last.At)
	}
	vote.Lapsed = now.Sub(heard) >= service.LongestLease()
	return vote
}

// differs reports whether an observation has changed in more than its steady advance.
func differs(a, b api.Observation) bool {
	return a.Leading != b.Leading || !maps.EqualFunc(a.Votes, b.Votes, sameVote)
}

func sameVote(a, b model.Vote) bool {
	return a.Epoch == b.Epoch && a.Lapsed == b.Lapsed &&
		maps.Equal(a.Databases, b.Databases) && maps.Equal(a.Applications, b.Applications) && maps.Equal(a.Endpoints, b.Endpoints)
}

func (o *Observer) push(ctx context.Context, to api.Endpoint) {
	peer := api.NewPeer(o.Dir.Credentials, model.Identity{Role: model.RoleServer, Name: to.Name}, to.Address, nil)
	defer peer.Close()
	for {
		observation, news := o.latest.Watch()
		if observation.Incarnation != "" {
			callCtx, cancel := context.WithTimeout(ctx, api.Freshness/2)
			if _, err := api.Call[api.Empty](callCtx, peer, api.RouteObservation, observation); model.CodeOf(err) == model.CodeConflict {
				o.Supersede(to.Name)
			}
			cancel()
		}
		if !watch.Sleep(ctx, api.PushEvery, news) {
			return
		}
	}
}
