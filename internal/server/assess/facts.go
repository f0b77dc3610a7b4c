package assess

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/readiness"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/provider/action"
	"github.com/failoverd/failoverd/internal/provider/hook"
	"github.com/failoverd/failoverd/internal/provider/notify"
	"github.com/failoverd/failoverd/internal/provider/webhook"
	"github.com/failoverd/failoverd/internal/server/scaling"
)

// OwnFacts is what this server could do for a service's failover.
func (a *Assessor) OwnFacts(ctx context.Context, r api.Request[api.FactsOrder]) (summary.Facts, error) {
	ctx, cancel := context.WithTimeout(ctx, api.FactsWait)
	defer cancel()
	view := a.Observations.View(a.Store.Get(), r.Body.Service)
	facts := summary.Facts{
		Asked: time.Now(), Expires: a.Dir.Credentials.Certificate().Expires(), Checks: map[string]string{},
		Headroom: map[int]summary.Headroom{},
	}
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
	listIn := func(failures *[]string, prefix string) func(string) {
		return func(failure string) {
			if failure != "" {
				*failures = append(*failures, prefix+failure)
			}
		}
	}
	for _, need := range readiness.Needs(view, r.Body.Runbook) {
		if err := a.open(need); err != nil {
			facts.Missing = append(facts.Missing, fmt.Sprintf("%s: %v", need.User, err))
		}
		if need.URL != "" && !need.Dark {
			try(func() error {
				ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
				defer cancel()
				return webhook.Reach(ctx, need.URL)
			}, listIn(&facts.Unreachable, need.User+": "))
		}
	}
	try(func() error { return a.Publisher.ReachZones(ctx, view) }, listIn(&facts.Unreachable, ""))
	for _, check := range append(a.providerChecks(ctx, view), a.Engines.Of(view.Spec).Checks(ctx, view)...) {
		try(check, listIn(&facts.Unusable, ""))
	}
	if target := r.Body.Target; target != "" {
		for _, check := range view.Spec.Readiness.Checks {
			try(func() error {
				_, err := a.Executor.Perform(ctx, check, action.RunInfo{
					Service: view.Name, Step: check.ID, Epoch: view.Epoch, From: view.Here(), To: model.Placement{Region: target},
				}, true)
				return err
			}, func(failure string) { facts.Checks[string(check.ID)] = failure })
		}
		for i, spec := range view.Spec.Capacity {
			if room := (summary.Headroom{}); spec.Native() || spec.Headroom != "" {
				try(func() error {
					room = a.Scaler.Headroom(ctx, view, spec, target)
					return nil
				}, func(string) { facts.Headroom[i] = room })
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
func (a *Assessor) open(need readiness.Need) error {
	if need.Hook != "" {
		return hook.Check(a.Dir.HooksDir(), need.Hook)
	}
	_, err := webhook.Secret("its secret", a.Dir.Path, need.SecretFile, need.SecretEnv)
	return err
}

// providerChecks are the calls, none of which writes, by which this server shows that it
// reaches the fencers, the workloads and the SNS topics that a service's failover would use.
func (a *Assessor) providerChecks(ctx context.Context, view policy.View) (checks []func() error) {
	for i := range view.Spec.Fencers {
		checks = append(checks, func() error { return a.Executor.CheckFencer(ctx, view, i) })
	}
	add := func(user string, check func() error) {
		checks = append(checks, func() error {
			if err := check(); err != nil {
				return fmt.Errorf("%s: %w", user, err)
			}
			return nil
		})
	}
	topology := view.Cluster.Topology
	target, _ := view.FailoverTarget()
	for _, spec := range view.Spec.Capacity {
		if workload, there := spec.Workloads[target.Region]; there && scaling.Reaches(topology, a.Store.Self, spec, target.Region) {
			add("the "+string(workload.In(target.Region)), func() error {
				_, err := a.Scaler.Driver(spec, target.Region).Read(ctx)
				return err
			})
		}
	}
	for name, channel := range topology.Notifications {
		if channel.Driver == model.ChannelSNS && channel.Takes(model.TopicMessage, view.Name) {
			add("the channel "+string(name), func() error { return notify.CheckTopic(ctx, channel, a.Dir.Path) })
		}
	}
	return checks
}
