package drills

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/runbooks"
	"github.com/failoverd/failoverd/runbooks/executor"
)

// recoveryPatience is how long a drill waits for a service to be well again,
// besides its RTO. The old primary may have to be cloned.
const recoveryPatience = 30 * time.Minute

// countWait is how long the client may take to count the writes that were lost.
const countWait = 10 * time.Second

// Step runs one step of a drill. After a failure, only those go on that put things back.
func (d *Runner) Step(ctx context.Context, execution runs.Execution, step runbooks.Step) (string, error) {
	e := drillRun{execution, d}
	type part struct {
		do func(context.Context, runbooks.Step) (string, error)
		// despiteFailure and despiteIncident say how much it takes to skip it.
		despiteFailure, despiteIncident bool
	}
	p := map[runbooks.StepID]part{
		Steady: {do: e.steady}, Move: {do: e.moveAway}, Inject: {do: e.inject}, Observe: {do: e.observe},
		Scratch: {do: e.promoteScratch}, Canary: {do: e.changeCanary}, Credentials: {do: e.tryCredentials},
		Topology: {do: e.readRepository}, Restore: {do: e.restoreLatest},
		Recover: {e.recover, true, false}, Return: {e.returnHome, true, false},
		CleanUp: {e.cleanUp, true, true}, Verdict: {e.verdict, true, true},
	}[step.ID]
	skipped := func(current *state.State) bool {
		run, _ := current.Run(e.ID)
		// The parts of a rehearsal tell more if one's failure does not stop the others.
		stopped := run.Drill.Failure != "" &&
			(run.Drill.Depth != model.Rehearsal || run.Drill.Aborted || run.Steps[Steady].Status != runbooks.Done)
		return (stopped && !p.despiteFailure) || (run.Drill.Incident && !p.despiteIncident)
	}
	if skipped(e.Store.Get()) {
		return "skipped", nil
	}
	stepCtx, stop := e.Store.CancelWhen(ctx, skipped)
	defer stop()
	detail, err := p.do(stepCtx, step)
	if err == nil {
		return detail, nil
	} else if skipped(e.Store.Get()) {
		return "", executor.Permanent(errors.New("cut short"))
	}
	// The next step must know, and the journal may lag.
	failure := commands.AdvanceDrill{Run: e.ID, Failure: fmt.Sprintf("%s: %.1000v", step.ID, err)}
	if _, unsaid := e.Store.Propose(ctx, "", failure); unsaid != nil {
		return "", unsaid
	}
	return "", executor.Permanent(err)
}

// observed asks the drill's client what it has seen.
func (e drillRun) observed(ctx context.Context, order api.WatchOrder) (model.Measured, error) {
	run, _ := e.Look()
	order.Run = e.ID
	timeout := api.Freshness
	if order.Finish {
		timeout = countWait
	}
	return peers.AskServer[model.Measured](ctx, e.Peers, run.Drill.Observer, api.RouteWatch, order, timeout)
}

func (e drillRun) steady(ctx context.Context, _ runbooks.Step) (string, error) {
	run, _ := e.Look()
	spec := run.Drill.Spec
	for _, check := range spec.Checks {
		if _, err := e.drills.Executor.Perform(ctx, check, runs.SceneOf(run, check), true); err != nil {
			return "", fmt.Errorf("the check %s: %w", check.ID, err)
		}
	}
	detail := fmt.Sprintf("%s serves, and %s could take over", run.Service, state.Name(run.Planned))
	if spec.Kind == model.RebuildDrill {
		detail = fmt.Sprintf("%s serves", run.Service)
	}
	if run.Drill.Observer != "" {
		var seen model.Measured
		if err := e.Await(ctx, spec.SteadyFor.Std()+runs.RulePatience, func(_ state.Run, view policy.View) (err error) {
			seen, err = e.observed(ctx, api.WatchOrder{Start: true})
			// A distant client may still be logging in.
			unwritten := view.Spec.Database != nil && seen.Writes == 0
			if err == nil && seen.Down == 0 && (seen.Observed < spec.SteadyFor || unwritten) {
				err = errors.New("the client has not tried for long enough")
			}
			return err
		}); err != nil {
			return "", err
		} else if seen.Down > 0 {
			return "", fmt.Errorf("a client on %s fails already: %s", run.Drill.Observer, cmp.Or(seen.Failing, "now and then"))
		}
		detail = fmt.Sprintf("a client on %s saw no error for %s", run.Drill.Observer, spec.SteadyFor)
	}
	if _, view := e.Look(); spec.Kind == model.GameDay {
		if refusal := Unconsented(e.Observations.WithFreshHazards(ctx, view, api.FactsWait), spec, run.Intent); refusal != nil {
			return "", runs.Refused(refusal)
		}
	}
	return detail, e.Await(ctx, runs.RulePatience, func(_ state.Run, view policy.View) error {
		_, refusal := Unsteady(view, spec, len(e.Observations.ServersUp(view.Cluster)))
		return runs.Refused(refusal)
	})
}

func (e drillRun) moveAway(ctx context.Context, step runbooks.Step) (string, error) {
	run, _ := e.Look()
	return e.Move(ctx, step, run.Service, towards(run, run.Planned), run.Drill.Spec.Runbook)
}

// towards is a move of a drill, with the consent that the drill was given.
func towards(run state.Run, place model.Placement) state.Intent {
	return policy.SwitchoverTo(cmp.Or(string(place.Node), string(place.Region)), slices.Contains(run.Intent.Overrides, model.RuleUnlogged))
}

func (e drillRun) orderFault(ctx context.Context, end bool) error {
	const timeout = 15 * time.Second
	run, view := e.Look()
	order := api.FaultOrder{Run: e.ID, Started: run.Started, Service: run.Service, Fault: *run.Drill.Spec.Fault, End: end}
	ask := peers.AskAgent[api.Empty, api.FaultOrder]
	if _, isServer := view.Cluster.Topology.Servers[run.Drill.Host]; isServer {
		ask = peers.AskServer[api.Empty, api.FaultOrder]
	}
	_, err := ask(ctx, e.Peers, run.Drill.Host, api.RouteFault, order, timeout)
	return err
}

func (e drillRun) inject(ctx context.Context, _ runbooks.Step) (string, error) {
	run, view := e.Look()
	fault, again := run.Drill.Spec.Fault, run.Drill.Host != ""
	host := cmp.Or(run.Drill.Host, view.Holder, run.Drill.Observer)
	if fault.Kind == model.FaultKillLeader {
		if host = cmp.Or(run.Drill.Host, e.Store.Self); again {
			return fmt.Sprintf("%s was killed, and %s leads", host, e.Store.Self), nil
		} else if host == run.Drill.Observer {
			return "", fmt.Errorf("%s is both the leader and the client; run the drill again", host)
		}
	}
	if _, err := e.Store.Propose(ctx, "", commands.AdvanceDrill{Run: e.ID, Host: host}); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s on %s, for at most %s", fault.Kind, host, fault.Duration), e.orderFault(ctx, false)
}

// observe lets the fault last, unless the service has left it behind.
func (e drillRun) observe(ctx context.Context, _ runbooks.Step) (detail string, err error) {
	err = e.Await(ctx, 0, func(run state.Run, view policy.View) error {
		if fault := run.Drill.Spec.Fault; view.Now.Sub(run.Drill.Injected) >= fault.Duration.Std() {
			detail = fmt.Sprintf("after %s, %s is on %s", fault.Duration, run.Service, state.Name(view.Here()))
			return nil
		} else if view.Here() == run.From {
			return errors.New("the fault goes on")
		}
		detail = "the client is served by " + state.Name(view.Here())
		return e.served(ctx, view)
	})
	return detail, err
}

// served says why the client cannot yet be counted as served where the service is.
func (e drillRun) served(ctx context.Context, view policy.View) error {
	run, _ := e.Look()
	last, _ := view.Cluster.LatestRun(view.Name)
	regional := slices.ContainsFunc(view.Spec.Records, func(r model.DNSRecord) bool { return !r.Primary })
	switch seen, err := e.observed(ctx, api.WatchOrder{}); {
	case last.Status == model.RunRunning:
		return errors.New(last.Doing())
	case regional && view.Now.Sub(last.Ended) < min(view.Spec.TTL().Std(), 5*time.Minute):
		return errors.New("the client may still be using the region that was left")
	case err == nil && seen.Failing != "":
		return errors.New("the client fails: " + seen.Failing)
	case err == nil && run.Drill.Spec.Through != nil:
		return notThroughYet(seen, view.Now.Sub(last.Ended))
	default:
		return err
	}
}

func (e drillRun) cleanUp(ctx context.Context, _ runbooks.Step) (string, error) {
	run, _ := e.Look()
	if run.Drill.Host == "" {
		return "there was no fault", nil
	}
	// A killed leader answers only when its time is up.
	return "the fault has ended on " + string(run.Drill.Host), e.Await(ctx, run.Drill.Spec.Fault.Duration.Std()+runs.AgentPatience,
		func(state.Run, policy.View) error { return e.orderFault(ctx, true) })
}

// touched reports whether a drill has injected its fault or begun its move.
func touched(run state.Run, view policy.View) bool {
	last, _ := view.Cluster.LatestRun(run.Service)
	return run.Drill.Host != "" || last.Parent == run.ID
}

// settle waits until the client is served and the service could move again.
func (e drillRun) settle(ctx context.Context) error {
	_, view := e.Look()
	return e.Await(ctx, view.Spec.Objectives.RTO.Std()+recoveryPatience, func(run state.Run, view policy.View) error {
		_, refusal := view.FailoverTarget()
		if view.Here() != run.From {
			// Waiting brings no consent, so that is left for the move to refuse.
			_, refusal = view.Plan(policy.SwitchoverTo(towards(run, run.From).To, true))
		}
		if status := monitor.Status(view); refusal == nil && status.State != model.Protected && run.Drill.Depth == model.GameDay {
			return fmt.Errorf("%s is %s: %s", run.Service, status.State, status.Reason)
		}
		return cmp.Or(runs.Refused(refusal), e.served(ctx, view))
	})
}

func (e drillRun) recover(ctx context.Context, _ runbooks.Step) (string, error) {
	if !touched(e.Look()) {
		return "nothing was touched", nil
	}
	err := e.settle(ctx)
	_, view := e.Look()
	return fmt.Sprintf("%s is well on %s", view.Name, state.Name(view.Here())), err
}

func (e drillRun) returnHome(ctx context.Context, step runbooks.Step) (string, error) {
	run, view := e.Look()
	if !touched(run, view) {
		return "nothing was touched", nil
	}
	detail, err := e.Move(ctx, step, run.Service, towards(run, run.From), run.Drill.Spec.Runbook)
	if err != nil {
		return "", err
	}
	return detail, e.settle(ctx)
}

func (e drillRun) verdict(ctx context.Context, _ runbooks.Step) (string, error) {
	run, view := e.Look()
	if !touched(run, view) {
		return "nothing was measured", nil
	}
	var seen model.Measured
	if err := e.Await(ctx, runs.RulePatience, func(state.Run, policy.View) (err error) {
		seen, err = e.observed(ctx, api.WatchOrder{Finish: true})
		return err
	}); err != nil {
		return "", err
	}
	if _, err := e.Store.Propose(ctx, "", commands.AdvanceDrill{Run: e.ID, Measured: &seen}); err != nil {
		return "", err
	}
	return Judge(run.Drill.Expect, seen)
}
