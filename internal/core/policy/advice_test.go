package policy_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// typed is the intent of a command, as drctl and a server read it.
func typed(t *testing.T, v policy.View, command string) state.Intent {
	t.Helper()
	var request model.FailoverRequest
	words := strings.Fields(command)
	for i, word := range words {
		switch word {
		case "--to":
			request.To = words[i+1]
		case "--override":
			request.Override = append(request.Override, words[i+1])
		}
	}
	request.AcceptDataLoss, request.AssumeFenced = slices.Contains(words, "--accept-data-loss"), slices.Contains(words, "--assume-fenced")
	if words[1] == "switchover" && len(request.Override) == 0 && !request.AssumeFenced {
		return policy.SwitchoverTo(request.To, request.AcceptDataLoss)
	}
	intent, err := v.Intent(request)
	if err != nil || words[1] != "failover" {
		t.Fatalf("drctl does not take %q: %v", command, err)
	}
	return intent
}

func TestAdviceCompletesWhatWasAskedFor(t *testing.T) {
	troubles := []change{
		all(), manual, paused, justMoved, regionLost, silent("db2"), behind("db2", time.Minute), restarting,
		all(probed("db1", detector.Down), probed("db2", detector.Down)),
		report("db1", func(r *model.Report) { r.Hazards = &model.Hazards{Unlogged: &model.Names{Count: 1}} }),
	}
	intents := []state.Intent{
		{}, {To: "b"}, automatic, {Kind: state.Switchover}, {Kind: state.Switchover, To: "db2"},
		{Kind: state.Switchover, Automatic: true}, {Kind: state.Replace}, {Kind: state.Restart},
	}
	advised := map[string]bool{}
	for _, first := range troubles {
		for _, second := range troubles {
			for _, asked := range intents {
				v := scene(first, second)
				var passed []string
				for _, refusal := v.Plan(asked); refusal != nil && refusal.Command != ""; {
					next := typed(t, v, refusal.Command)
					if next.Kind != asked.Kind || (asked.To != "" && next.To != asked.To) || slices.Contains(passed, refusal.Rule) {
						t.Fatalf("%+v is refused by %s after %q, with the advice %q", asked, refusal.Rule, passed, refusal.Command)
					}
					passed, advised[refusal.Rule] = append(passed, refusal.Rule), true
					_, refusal = v.Plan(next)
				}
			}
		}
	}
	for _, rule := range []string{model.RuleMode, model.RulePause, model.RuleCooldown, model.RuleRPO, model.RuleAllDown, model.RuleUnlogged} {
		if !advised[rule] {
			t.Errorf("no scene was refused by %s", rule)
		}
	}
}

func TestNoRuleAdvisesAnotherKindOfRun(t *testing.T) {
	for _, purpose := range []state.RunKind{state.Switchover, state.Replace, state.Restart, state.Drill, state.Evacuation} {
		for _, rule := range []string{model.RuleMode, model.RulePause, model.RuleCooldown, model.RuleRPO, model.RuleAllDown,
			model.RuleFencers, model.RuleUnlogged} {
			command := policy.Command("orders", state.Intent{Kind: purpose}, rule)
			if command != "" && !strings.HasPrefix(command, "drctl "+string(purpose)+" ") {
				t.Errorf("for a %s, %s advises %q", purpose, rule, command)
			}
		}
	}
}

func TestFailoverThatIsOfferedForASwitchoverGoesToTheSamePlace(t *testing.T) {
	_, refusal := scene(regionLost).Plan(policy.SwitchoverTo("db2", false))
	if want := "to leave it all the same: drctl failover orders --to db2"; refusal == nil || !slices.Contains(refusal.Details, want) {
		t.Errorf("got %+v, want %q", refusal, want)
	}
}

func TestAdviceToARunAtItsFencersKeepsItsRunbook(t *testing.T) {
	for name, want := range map[string]string{"failover": "", "careful": " --runbook careful"} {
		book := runbooks.Failover()
		book.Name = name
		v := scene(regionLost, revoked, func(v *policy.View) {
			v.Spec.Fencers = []model.Fencer{{Driver: model.FencerCommand}}
			v.Cluster.Topology.Services[v.Name] = v.Spec
			v.Cluster.Runs = []*state.Run{{
				ID: 1, Service: v.Name, Epoch: v.Epoch, From: v.Here(), Runbook: book, Status: model.RunRunning,
				Steps: map[runbooks.StepID]runbooks.Progress{"fence": {Status: runbooks.Running, Detail: "no answer"}},
			}}
		})
		if _, reason, refusal := monitor.Summary(v); refusal == nil || refusal.Command != "drctl failover orders --assume-fenced"+want {
			t.Errorf("with the runbook %s, got %q and %+v", name, reason, refusal)
		}
	}
}

func TestCooldownHoldsBackNoPlannedRunOfAPerson(t *testing.T) {
	for _, purpose := range []state.RunKind{state.Switchover, state.Replace, state.Restart} {
		if _, refusal := scene(justMoved).Plan(state.Intent{Kind: purpose}); refusal != nil {
			t.Errorf("a %s is refused: %+v", purpose, refusal)
		}
	}
}
