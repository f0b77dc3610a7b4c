package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/readiness"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/provider/action"
	"github.com/failoverd/failoverd/internal/provider/hook"
	"github.com/failoverd/failoverd/internal/provider/webhook"
)

// maxAssessments bounds the services whose members are asked at once.
const maxAssessments = 8

func (s *server) readiness(ctx context.Context, r api.Request[api.Empty]) ([]model.Readiness, error) {
	names, err := selectedServices(s.state.Get(), r)
	all := make([]model.Readiness, len(names))
	record := r.HTTP.URL.Query().Get("record") != "false"
	var assessing errgroup.Group
	assessing.SetLimit(maxAssessments)
	for i, name := range names {
		assessing.Go(func() error { all[i] = s.assess(ctx, name, record); return nil })
	}
	return all, cmp.Or(err, assessing.Wait())
}

// assess checks a service, and may record the outcome if that has changed or is a day old.
// Of a service that does not serve, its state is all that people are told.
func (s *server) assess(ctx context.Context, name model.ServiceName, record bool) model.Readiness {
	view := s.view(s.state.Get(), name)
	target, _ := readiness.Target(view)
	facts := s.gatherFacts(ctx, view, target.Placement, "")
	if report, heard := view.Report(view.Holder); heard && facts.Members[view.Holder].Hazards != nil {
		report.Hazards = facts.Members[view.Holder].Hazards
		view.Reports[view.Holder] = report
	}
	wanted := records(view.Cluster, name, model.Placement{Node: view.Named, Region: view.ActiveRegion})[:len(view.Spec.Records)]
	facts.NameServers, facts.Resolvers = auditAnswers(ctx, view, wanted)
	for _, other := range view.Cluster.Topology.Needed(name) {
		facts.Needed = append(facts.Needed, s.view(view.Cluster, other))
	}
	result := readiness.Assess(view, facts)
	after := s.view(s.state.Get(), name)
	now, _, _ := monitor.Summary(after)
	// What changed while the members were asked may have spoilt their answers.
	if ctx.Err() != nil || !serves(now) || after.Situation(now) != view.Situation(result.State) {
		return result
	}
	failing, summary := readiness.Summary(result)
	s.checks.put(name, policy.Checked{Situation: view.Situation(now), ReadinessCheck: model.ReadinessCheck{
		At: view.Now, Failing: failing, Warning: result.Checks(model.LevelWarning), Predicted: result.Predicted,
	}})
	if last := after.Readiness; record && (!slices.Equal(failing, last.Failing) || view.Now.Sub(last.At) >= 24*time.Hour) {
		_, _ = s.propose(ctx, "", state.SetReadiness{Service: name, Failing: failing, Summary: summary}) // The next look tries again.
	}
	return result
}

func serves(now model.ServiceState) bool {
	return now == model.Protected || now == model.Degraded || now == model.Paused
}

// gatherFacts asks every server and node at once. The target's node, and the
// server nearest to it, also try what they would need there.
func (s *server) gatherFacts(ctx context.Context, view policy.View, target model.Placement, book model.RunbookName) readiness.Facts {
	topology := view.Cluster.Topology
	facts := readiness.Facts{Members: map[model.MemberName]readiness.Member{}, Checker: s.name}
	for _, server := range s.serversUp(view.Cluster) {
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
		ask, route, heard := askAgent[model.Facts, api.FactsOrder], api.RouteNodeFacts, view.Reports[name].Phase != ""
		if _, isServer := topology.Servers[name]; isServer {
			ask, route, heard = askServer[model.Facts, api.FactsOrder], api.RouteServerFacts, slices.Contains(s.serversUp(view.Cluster), name)
		}
		calls.Go(func() {
			member, sent := readiness.Member{Err: errors.New("it is not heard from")}, time.Now()
			if heard {
				member.Facts, member.Err = ask(ctx, s, name, route, order, api.FactsWait+api.Freshness)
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

// facts is what this server could do for a service's failover.
func (s *server) facts(ctx context.Context, r api.Request[api.FactsOrder]) (model.Facts, error) {
	ctx, cancel := context.WithTimeout(ctx, api.FactsWait)
	defer cancel()
	view := s.view(s.state.Get(), r.Body.Service)
	facts := model.Facts{Asked: time.Now(), Expires: s.dir.Credentials.Certificate().Expires(), Checks: map[string]string{}, Headroom: map[int]model.Headroom{}}
	var mu sync.Mutex
	var calls sync.WaitGroup
	try := func(attempt func() error, note func(failure string)) {
		calls.Go(func() {
			failure := ""
			if err := attempt(); err != nil {
				failure = err.Error()
			}
			mu.Lock()
			defer mu.Unlock()
			note(failure)
		})
	}
	for _, need := range readiness.Needs(view, r.Body.Runbook) {
		if err := s.open(need); err != nil {
			facts.Missing = append(facts.Missing, fmt.Sprintf("%s: %v", need.User, err))
		}
		if need.URL != "" && !need.Dark {
			try(func() error {
				ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
				defer cancel()
				return webhook.Reach(ctx, need.URL)
			}, func(failure string) {
				if failure != "" {
					facts.Unreachable = append(facts.Unreachable, need.User+": "+failure)
				}
			})
		}
	}
	try(func() error { return s.reachZones(ctx, view) }, func(failure string) {
		if failure != "" {
			facts.Unreachable = append(facts.Unreachable, failure)
		}
	})
	for _, check := range append(s.outsideChecks(ctx, view), s.providerChecks(ctx, view)...) {
		try(check, func(failure string) {
			if failure != "" {
				facts.Unusable = append(facts.Unusable, failure)
			}
		})
	}
	if target := r.Body.Target; target != "" {
		for _, check := range view.Spec.Readiness.Checks {
			try(func() error {
				_, err := s.perform(ctx, check, action.Scene{Service: view.Name, Step: check.ID, Epoch: view.Epoch, From: view.Here(), To: model.Placement{Region: target}}, true)
				return err
			}, func(failure string) { facts.Checks[string(check.ID)] = failure })
		}
		for i, spec := range view.Spec.Capacity {
			if room := (model.Headroom{}); spec.Native() || spec.Headroom != "" {
				try(func() error { room = s.headroom(ctx, view, spec, target); return nil }, func(string) { facts.Headroom[i] = room })
			}
		}
	}
	calls.Wait()
	slices.Sort(facts.Unreachable)
	slices.Sort(facts.Unusable)
	facts.Answered = time.Now()
	return facts, nil
}

// open says why this server could not use a hook or a secret.
func (s *server) open(need readiness.Need) error {
	if need.Hook != "" {
		return hook.Check(s.dir.HooksDir(), need.Hook)
	}
	_, err := webhook.Secret("its secret", s.dir.Path, need.SecretFile, need.SecretEnv)
	return err
}
