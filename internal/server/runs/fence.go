package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/store"
)

// fenceCall bounds one request, so that one that is lost is made again on a
// new connection. A surrender fits in it.
const fenceCall = 15 * time.Second

// Fence gathers and commits the proof that a revoked epoch's holder has
// stopped. It asks the grantors and the holder at once and takes whichever
// proof is complete first.
func (x *Executor) Fence(ctx context.Context, name model.ServiceName, epoch fencing.Epoch) (string, error) {
	current := x.Store.Get()
	service := current.Service(name)
	switch {
	case service.Epoch > epoch:
		return fmt.Sprintf("epoch %d was fenced", epoch), nil
	case service.Proof != nil:
		return service.Fenced(), nil
	case service.Revoked < epoch:
		return "", fmt.Errorf("epoch %d is not revoked", epoch)
	}
	proof := fencing.Proof{Epoch: epoch}
	if service.Holder != "" {
		var err error
		if proof, err = x.gather(ctx, current, name); err != nil {
			return "", err
		}
	}
	after, err := x.Store.Propose(ctx, "", commands.Fence{Service: name, Proof: proof})
	if err != nil {
		return "", err
	}
	return after.Service(name).Fenced(), nil
}

func (x *Executor) gather(ctx context.Context, current *state.State, name model.ServiceName) (fencing.Proof, error) {
	service, nodes := current.Service(name), current.Topology.Services[name].Nodes()
	revocation := api.Revocation{Formation: current.Formation, Service: name, Epoch: service.Epoch}
	var proof watch.Value[fencing.Proof]
	proof.Set(fencing.Proof{Epoch: service.Epoch})

	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	keepAsking := func(call func(context.Context) error, add func(*fencing.Proof)) {
		calls.Go(func() {
			for {
				callCtx, cancel := context.WithTimeout(ctx, fenceCall)
				err := call(callCtx)
				cancel()
				if err == nil {
					proof.Update(func(p *fencing.Proof) bool { add(p); return true })
				}
				if err == nil || !watch.Sleep(ctx, 2*store.Tick, nil) {
					return
				}
			}
		})
	}
	for _, grantor := range service.Grantors() {
		peer := x.Peers.Server(grantor)
		if node, ok := nodes[grantor]; ok {
			peer = x.Peers.Agent(grantor, node.Address)
		} else if peer == nil && grantor != x.Store.Self {
			continue // a member that has left the topology
		}
		keepAsking(func(ctx context.Context) (err error) {
			if peer == nil {
				_, err = x.Revoke(ctx, api.Request[api.Revocation]{Body: revocation})
			} else {
				_, err = api.Call[api.Empty](ctx, peer, api.RouteRevoke, revocation)
			}
			return err
		}, func(p *fencing.Proof) { p.Confirmed = append(slices.Clip(p.Confirmed), grantor) })
	}
	// Another copy of the holder may be on another host than the one with the
	// lease, so its word counts only where nothing else could ever be a proof.
	anyCopy := !service.Leased() && !service.Suspended()
	if current.Members[service.Holder].Incarnation == service.Incarnation || anyCopy {
		keepAsking(func(ctx context.Context) error {
			speaker := service.Incarnation
			if anyCopy {
				speaker = x.Store.Get().Members[service.Holder].Incarnation
			}
			report, err := api.Call[model.Report](ctx, x.Peers.Agent(service.Holder, nodes[service.Holder].Address), api.RouteSurrender,
				revocation)
			if err == nil && report.Incarnation != speaker {
				return fmt.Errorf("another copy of %s answered", service.Holder)
			} else if err == nil {
				x.Observations.PutReport(service.Holder, report)
			}
			return err
		}, func(p *fencing.Proof) { p.Surrendered = true })
	}
	if _, given := current.VouchingRun(name); given {
		keepAsking(func(context.Context) error {
			if view := x.Observations.View(x.Store.Get(), name); !view.NeedsAssumeFenced() || view.HolderStillAnswers() != "" {
				return errors.New("the holder answers")
			}
			return nil
		}, func(p *fencing.Proof) { p.Assumed = true })
	}
	gathered, err := proof.Until(ctx, func(p fencing.Proof) bool { return p.Holds(service.Terms) })
	if err != nil {
		err = fmt.Errorf("%s has not surrendered, and of the grantors %s only these have confirmed: %s: %w",
			service.Holder, state.List(service.Grantors()), state.List(gathered.Confirmed), err)
	}
	return gathered, err
}

// awaitSilence gives the probes time to miss a holder that a person says has stopped. If they do not, the person is mistaken.
func (e runner) awaitSilence(ctx context.Context, view policy.View) error {
	return e.Await(ctx, view.Spec.Failover.Lease.Std()+RulePatience, func(_ state.Run, view policy.View) error {
		if why := view.HolderStillAnswers(); why != "" && view.NeedsAssumeFenced() {
			return errors.New(why)
		}
		return nil
	})
}
