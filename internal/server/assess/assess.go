// Package assess gathers the facts for the readiness checks, and runs those checks when they are due.
package assess

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/readiness"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/server/engine"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/proxies"
	"github.com/failoverd/failoverd/internal/server/routing"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/internal/server/scaling"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Assessor finds out whether each service could fail over.
type Assessor struct {
	Dir          nodedir.Dir
	Store        *store.Store
	Peers        *peers.Pool
	Observations *observe.Observations
	Executor     *runs.Executor
	Engines      *engine.Set
	Scaler       *scaling.Scaler
	Publisher    *routing.Publisher
	Proxies      *proxies.Registry

	mu sync.Mutex
	// latest holds the readiness of each service, whoever asked for it. Only a leader has any.
	latest  map[model.ServiceName]policy.Checked
	watched time.Time
}

// Assess checks a service, and may record the outcome if that has changed or is a day old.
// Of a service that does not serve, its state is all that people are told.
func (a *Assessor) Assess(ctx context.Context, name model.ServiceName, record bool) summary.Readiness {
	view := a.Observations.View(a.Store.Get(), name)
	target, _ := readiness.Target(view)
	facts := a.GatherFacts(ctx, view, target.Placement, "")
	if report, heard := view.Report(view.Holder); heard && facts.Members[view.Holder].Hazards != nil {
		report.Hazards = facts.Members[view.Holder].Hazards
		view.Reports[view.Holder] = report
	}
	wanted := routing.Records(view.Cluster, name, model.Placement{Node: view.Named, Region: view.ActiveRegion})[:len(view.Spec.Records)]
	facts.NameServers, facts.Resolvers = routing.AuditAnswers(ctx, view, wanted)
	for _, other := range view.Cluster.Topology.Needed(name) {
		facts.Needed = append(facts.Needed, a.Observations.View(view.Cluster, other))
	}
	facts.Proxies = a.Proxies.StatusOf(view.Cluster, name)
	result := readiness.Assess(view, facts, pki.Describe)
	after := a.Observations.View(a.Store.Get(), name)
	now, _, _ := monitor.Summary(after)
	// What changed while the members were asked may have spoilt their answers.
	if ctx.Err() != nil || !serves(now) || after.Situation(now) != view.Situation(result.State) {
		return result
	}
	failing, text := readiness.Summary(result)
	a.put(name, policy.Checked{Situation: view.Situation(now), ReadinessCheck: summary.ReadinessCheck{
		At: view.Now, Failing: failing, Warning: result.Checks(summary.LevelWarning), Predicted: result.Predicted,
	}})
	if last := after.Readiness; record && (!slices.Equal(failing, last.Failing) || view.Now.Sub(last.At) >= 24*time.Hour) {
		_, _ = a.Store.Propose(ctx, "", commands.SetReadiness{Service: name, Failing: failing, Summary: text}) // The next look tries again.
	}
	return result
}

func serves(now model.ServiceState) bool {
	return now == model.Protected || now == model.Degraded || now == model.Paused
}

// GatherFacts asks every server and node at once. The target's node, and the
// server nearest to it, also try what they would need there.
func (a *Assessor) GatherFacts(ctx context.Context, view policy.View, target model.Placement, book model.RunbookName) readiness.Facts {
	topology := view.Cluster.Topology
	facts := readiness.Facts{Members: map[model.MemberName]readiness.Member{}, Checker: a.Store.Self}
	for _, server := range a.Observations.ServersUp(view.Cluster) {
		if topology.Servers[server].Region == target.Region {
			facts.Checker = server
		}
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, name := range append(topology.ServerNames(), view.Spec.NodeNames()...) {
		order := api.FactsOrder{Service: view.Name, Runbook: book}
		if name == target.Node || name == facts.Checker {
			order.Target = target.Region
		}
		ask, route, heard := peers.AskAgent[summary.Facts, api.FactsOrder], api.RouteNodeFacts, view.Reports[name].Phase != ""
		if _, isServer := topology.Servers[name]; isServer {
			ask, route = peers.AskServer[summary.Facts, api.FactsOrder], api.RouteServerFacts
			heard = slices.Contains(a.Observations.ServersUp(view.Cluster), name)
		}
		calls.Go(func() {
			member, sent := readiness.Member{Err: errors.New("it is not heard from")}, time.Now()
			if heard {
				member.Facts, member.Err = ask(ctx, a.Peers, name, route, order, api.FactsWait+api.Freshness)
			}
			// Only so much is sure, whatever time the request and the answer spent on the way.
			if ahead, behind := time.Until(member.Answered), sent.Sub(member.Asked); member.Err == nil {
				member.Skew = max(ahead, 0) - max(behind, 0)
			}
			mu.Lock()
			defer mu.Unlock()
			facts.Members[name] = member
		})
	}
	calls.Wait()
	return facts
}
