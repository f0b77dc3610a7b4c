package server

import (
	"context"
	"maps"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// observer turns this server's probes and the renewals that it sees into votes,
// and tells every server as soon as one changes.
type observer struct {
	*server
	incarnation model.Incarnation
	probes      probes
	endpoints   endpoints
	// leasedSince is when each service's present lease was first expected.
	leasedSince map[model.ServiceName]expectation
	latest      watch.Value[api.Observation]
}

type expectation struct {
	epoch fencing.Epoch
	terms fencing.TermsVersion
	at    fencing.Instant
}

func (o *observer) run(ctx context.Context) {
	o.probes = probes{dir: o.dir, log: o.log, results: &o.probed, running: map[probeKey]*runningProbe{}}
	o.leasedSince = map[model.ServiceName]expectation{}
	defer o.probes.wait()
	var probed *state.State
	var posted fencing.Instant
	for {
		current, changed := o.watchAll()
		if current != probed {
			probed = current
			o.probes.keep(ctx, current)
		}
		next := api.Observation{
			Incarnation: o.incarnation, Generation: o.generation,
			Leading: o.leading.Load(), Index: current.Index, Votes: map[model.ServiceName]model.Vote{},
		}
		for name := range current.Topology.Services {
			next.Votes[name] = o.vote(name, current.Service(name))
		}
		o.probes.vote(next.Votes, time.Now())
		o.endpoints.vote(current, next.Votes, time.Now())
		news := false
		o.latest.Update(func(last *api.Observation) bool {
			news, *last = differs(*last, next), next
			return news
		})
		if news || o.host.Now().Sub(posted) >= api.PushEvery {
			posted = o.host.Now()
			o.board.putObservation(o.name, next)
		}
		if !watch.Sleep(ctx, tick, changed) {
			return
		}
	}
}

func (o *observer) vote(name model.ServiceName, service state.Service) model.Vote {
	last, now := o.grantor.Load().Last(name), o.host.Now()
	vote := model.Vote{
		Epoch: service.Epoch, Stamp: last.Stamp, Failures: map[string]string{},
		Databases: map[model.MemberName]detector.Health{}, Applications: map[model.RegionName]detector.Health{},
	}
	if !service.Leased() {
		delete(o.leasedSince, name)
		return vote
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

func (o *observer) push(ctx context.Context, to api.Endpoint) {
	peer := api.NewPeer(o.dir.Credentials, model.Identity{Role: model.RoleServer, Name: to.Name}, to.Address, nil)
	defer peer.Close()
	for {
		observation, news := o.latest.Watch()
		if observation.Incarnation != "" {
			callCtx, cancel := context.WithTimeout(ctx, api.Freshness/2)
			if _, err := api.Call[api.Empty](callCtx, peer, api.RouteObservation, observation); model.CodeOf(err) == model.CodeConflict {
				o.supersede(to.Name)
			}
			cancel()
		}
		if !watch.Sleep(ctx, api.PushEvery, news) {
			return
		}
	}
}
