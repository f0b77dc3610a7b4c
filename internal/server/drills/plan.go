// Package drills plans drills, carries out their steps, acts as the client that observes one, and judges it.
package drills

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// The steps of drills.
const (
	Steady      runbooks.StepID = "steady"
	Scratch     runbooks.StepID = "scratch"
	Canary      runbooks.StepID = "canary"
	Credentials runbooks.StepID = "credentials"
	Topology    runbooks.StepID = "topology"
	Restore     runbooks.StepID = "restore"
	Move        runbooks.StepID = "move"
	Inject      runbooks.StepID = "inject"
	Observe     runbooks.StepID = "observe"
	CleanUp                     = state.CleanUpStep
	Recover     runbooks.StepID = "recover"
	Return                      = state.ReturnStep
	Verdict     runbooks.StepID = "verdict"
)

// RuleSteadyState refuses a drill of a service that is not well.
const RuleSteadyState = "steady-state"

// runbook returns a drill's steps. None stops it, since it must always clean up.
func runbook(depth model.DrillKind) runbooks.Runbook {
	stages := map[model.DrillKind][][]runbooks.StepID{
		model.Rehearsal:       {{Steady}, {Scratch, Canary, Credentials}},
		model.RebuildDrill:    {{Steady}, {Topology}, {Restore}},
		model.SwitchoverDrill: {{Steady}, {Move}, {Recover}, {Return}, {Verdict}},
		model.GameDay:         {{Steady}, {Inject}, {Observe}, {CleanUp}, {Recover}, {Return}, {Verdict}},
	}[depth]
	book := runbooks.Runbook{Name: string(state.Drill)}
	var needs []runbooks.StepID
	for _, stage := range stages {
		for _, id := range stage {
			book.Steps = append(book.Steps, runbooks.Step{
				ID: id, Kind: runbooks.Drill, Needs: needs, Deadline: runbooks.Deadline(runbooks.Drill), OnFailure: runbooks.Continue,
			})
		}
		needs = stage
	}
	return book
}

// intentOf is the move that a drill makes or stands for.
func intentOf(spec model.Drill) state.Intent {
	if spec.Kind == model.SwitchoverDrill {
		return state.Intent{Kind: state.Switchover, To: spec.To}
	}
	return state.Intent{To: spec.To}
}

// Plan returns the run of a drill, if its service is in a state for it. Up are
// the servers that are, and the first of them leads.
func Plan(view policy.View, name model.DrillName, up []model.MemberName) (state.Run, error) {
	spec := view.Cluster.Topology.Drills[name]
	book, err := view.Runbook(intentOf(spec), spec.Runbook)
	if err != nil {
		return state.Run{}, err
	}
	target, refusal := Unsteady(view, spec, len(up))
	if refusal != nil {
		return state.Run{}, &model.Error{Code: model.CodeRefused, Message: refusal.Reason, Refusal: refusal}
	}
	progress := &state.DrillRun{Spec: spec, DrillResult: model.DrillResult{
		Name: name, Depth: spec.Kind, Runbook: model.RunbookName(book.Name), RunbookVersion: book.Version, Expect: spec.Expect,
		Risk: spec.Risk(view.Spec),
	}}
	var stake model.Unprotected
	if moves(spec) {
		stake = view.AtRisk(intentOf(spec))
	}
	if refusal := Unconsented(view, spec, state.Intent{}); refusal != nil {
		progress.Risk = strings.TrimPrefix(progress.Risk+"; "+refusal.Reason, "; ")
	}
	if stake.RisksCommits() && spec.Risk(view.Spec) == "" {
		commits := model.Unprotected{Asynchronous: stake.Asynchronous, Unsafe: stake.Unsafe}
		progress.Risk = strings.TrimPrefix(progress.Risk+"; a real failover can lose "+commits.String(), "; ")
	}
	if spec.Fault != nil {
		progress.Fault = spec.Fault.Kind
	}
	if spec.Through != nil {
		progress.Through = spec.Through.Address
	}
	if !spec.Kind.OnScratch() {
		// The client should outlive the fault, and be near neither side.
		progress.Observer = slices.MinFunc(up, func(a, b model.MemberName) int {
			rank := func(server model.MemberName) (rank int) {
				region := view.Cluster.Topology.Servers[server].Region
				for i, worse := range []bool{
					region == target.Region, region == view.Here().Region, server == up[0] && progress.Fault == model.FaultKillLeader,
				} {
					if worse {
						rank = i + 1
					}
				}
				return rank
			}
			return rank(a) - rank(b)
		})
	}
	return state.Run{
		Service: view.Name, Runbook: runbook(spec.Kind), Intent: state.Intent{Kind: state.Drill}, Epoch: view.Epoch,
		From: view.Here(), Planned: target.Placement, To: target.Placement, Drill: progress, Unprotected: stake,
	}, nil
}

// Unsteady says why a drill must not begin, or else where it would move the service.
func Unsteady(view policy.View, spec model.Drill, serversUp int) (policy.Target, *model.Refusal) {
	refuse := func(why string) (policy.Target, *model.Refusal) {
		return policy.Target{}, &model.Refusal{
			Rule: RuleSteadyState, Reason: fmt.Sprintf("%s is not in a steady state for a %s", view.Name, spec.Kind),
			Details: []string{why},
		}
	}
	switch status := monitor.Status(view); {
	case status.State != model.Protected &&
		(status.State != model.Degraded || spec.Kind == model.GameDay || status.Run != 0 || !monitor.Serving(view)):
		return refuse(fmt.Sprintf("it is %s: %s", status.State, status.Reason))
	case spec.Kind == model.RebuildDrill:
		return rebuilder(view), nil
	case spec.Kind != model.Rehearsal && serversUp < len(view.Cluster.Topology.Servers):
		return refuse("not every server is up")
	case spec.Kind == model.SwitchoverDrill:
		return view.Plan(policy.SwitchoverTo(spec.To, true)) // Consent is asked for apart, once the plan has been shown.
	case spec.To != "":
		return view.Choose(intentOf(spec))
	}
	return view.FailoverTarget()
}

// Burning says why the errors that a client has seen must end a drill, or nothing.
// The outage that the hypothesis expects does not count. A pause counts while it lasts, since it may yet end in an error.
func Burning(spec model.Drill, budget float64, seen model.Measured) string {
	unserved, how := seen.Down+seen.Held, "failed"
	if seen.Held > 0 {
		how = "failed or waited"
	}
	excess := float64(unserved - spec.Expect.RTO)
	if rate := excess / (budget * float64(max(1, seen.Observed))); rate > float64(spec.BurnRate) {
		return fmt.Sprintf("the error budget burns %.0f times too fast, and the limit is %d: "+
			"the client has %s for %s, and %s was expected",
			math.Ceil(rate), spec.BurnRate, how, round(unserved), spec.Expect.RTO)
	}
	return ""
}

// Judge holds what a client saw to the hypothesis.
func Judge(expect model.Hypothesis, seen model.Measured) (summary string, err error) {
	var found, broken []string
	for _, part := range []struct {
		text  string
		holds bool
	}{
		{fmt.Sprintf("RTO %s of %s", round(seen.RTO), expect.RTO), seen.RTO <= expect.RTO},
		{fmt.Sprintf("RPO %s of %s (%d of %d writes lost)", round(seen.RPO), expect.RPO, seen.Lost, seen.Writes), seen.RPO <= expect.RPO},
		{fmt.Sprintf("error rate %.1f%% of %v%%", seen.ErrorRate(), expect.ErrorRate), seen.ErrorRate() <= expect.ErrorRate},
	} {
		if found = append(found, part.text); !part.holds {
			broken = append(broken, part.text)
		}
	}
	if seen.Pause > 0 {
		found = append(found, fmt.Sprintf("longest pause %s", round(seen.Pause)))
	}
	if len(broken) > 0 {
		err = fmt.Errorf("the hypothesis does not hold: %s", strings.Join(broken, ", "))
	}
	return strings.Join(found, ", "), err
}

func round(d model.Duration) time.Duration { return d.Std().Round(10 * time.Millisecond) }

// Incident says what has really happened to a service during a drill, or nothing.
func Incident(run state.Run, view policy.View) string {
	latest, _ := view.Cluster.LatestRun(view.Name)
	own, faulty := view.Name == run.Service, run.Drill.Host != "" && run.Steps[CleanUp].Started.IsZero()
	switch lost := view.Lost(); {
	case own && view.AutomationPaused():
		return "automation was paused"
	case own && faulty && view.Here() == run.From && view.Spec.Database != nil && !view.HasStandby():
		// The drill's own fault would otherwise keep the only copy down.
		return fmt.Sprintf("%s has no standby left", view.Name)
	case latest.ID > run.ID && latest.Parent == 0 && (own || latest.Traits().Unplanned):
		return fmt.Sprintf("run %d has started for %s: %s", latest.ID, view.Name, latest.Reason)
	case latest.Status == model.RunRunning && (latest.Parent != 0 || !latest.Traits().Unplanned):
	case run.Explains(view.Name, view.Service, view.Now), view.IsRevoked():
	case lost != "":
		return fmt.Sprintf("%s is lost: %s", view.Name, lost)
	}
	return ""
}

// moves reports whether a drill can crash the primary or move the service.
func moves(spec model.Drill) bool {
	return spec.Kind == model.SwitchoverDrill || (spec.Fault != nil && spec.Fault.Kind != model.FaultKillLeader)
}

// Consent notes in a drill's run what it may lose, or refuses it if it has a risk that nobody has accepted.
func Consent(run *state.Run, accepted bool) error {
	switch drill := run.Drill; {
	case !accepted && !drill.Spec.AcceptDataLoss && drill.Risk != "":
		refusal := &model.Refusal{
			Rule: model.RuleRPO, Reason: drill.Risk, Command: fmt.Sprintf("drctl drill run %s --accept-data-loss", drill.Name),
		}
		if drill.Depth == model.SwitchoverDrill {
			refusal.Rule = model.RuleUnlogged
		}
		return &model.Error{Code: model.CodeRefused, Message: refusal.Reason, Refusal: refusal}
	case !moves(drill.Spec), !accepted && !drill.Spec.AcceptDataLoss:
	case drill.Risk != "" && drill.Depth == model.GameDay:
		run.Intent.Overrides = []string{model.RuleRPO, model.RuleUnlogged}
	default:
		run.Intent.Overrides = []string{model.RuleUnlogged}
	}
	return nil
}

// Unconsented refuses a drill that would empty unlogged tables, unless the intent of its run or the topology allows that.
func Unconsented(view policy.View, spec model.Drill, intent state.Intent) *model.Refusal {
	if !moves(spec) {
		return nil
	}
	return view.AskUnlogged(policy.SwitchoverTo("", slices.Contains(intent.Overrides, model.RuleUnlogged)))
}
