package state

import (
	"fmt"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/runbooks"
)

// RunKind says what a run is for. It is stored.
type RunKind string

// The kinds of run. Each has a row in [runKinds].
const (
	Failover   RunKind = ""
	Switchover RunKind = "switchover"
	Replace    RunKind = "replace"
	Restart    RunKind = "restart"
	Evacuation RunKind = "evacuation"
	Drill      RunKind = "drill"
)

// Traits is a row of [runKinds]. Code asks a run for a trait, and never for its kind.
type Traits struct {
	// Name is the kind in a sentence, and for a move also its command in drctl.
	Name string
	// Moves is set if the safety rules choose another place for the service.
	Moves bool
	// Unplanned is set if the old primary takes no part: it must be fenced, and its last commits may be lost.
	// Such a run starts the cooldown, and takes over from a planned one.
	Unplanned bool
	// Drains is set if the old primary stops cleanly, and hands over its whole log.
	Drains bool
	// ReplacesData is set if a restored copy takes the place of the data on every node.
	ReplacesData bool
	// KeepsEpoch is set if the primary stays the same throughout, so that a failure leaves nothing to roll back.
	KeepsEpoch bool
	// Delegates is set if the run moves nothing itself, but starts runs that do.
	Delegates bool
	// Regional is set if the run belongs to a region, and to no service.
	Regional bool

	// Runbook is nil if the service or the request chooses one.
	Runbook func() runbooks.Runbook
	// Record is the run's kind in its service's history, or empty if it is left out.
	Record model.RecordKind
	// OverrideFlags has the flag of drctl for each safety rule that a person can set aside.
	OverrideFlags map[string]string
	// Verb goes before "over" in what is said of a move.
	Verb string

	// doing ends "run 7 is" with a service or a region, and Starts ends "run 7" in its first event.
	doing  string
	Starts func(Run) string
}

var runKinds = map[RunKind]Traits{
	Failover: {
		Name: "failover", Moves: true, Unplanned: true, Record: model.RecordFailover,
		OverrideFlags: map[string]string{
			model.RuleRPO: "--accept-data-loss", model.RuleFencers: "--assume-fenced",
			model.RuleCooldown: "--override " + model.RuleCooldown, model.RuleAllDown: "--override " + model.RuleAllDown,
		},
		Verb: "fail", doing: "failing %s over",
		Starts: func(r Run) string { return fmt.Sprintf("fails over from %s to %s", Name(r.From), Name(r.Planned)) },
	},
	Switchover: {
		Name: "switchover", Moves: true, Drains: true, Record: model.RecordSwitchover,
		// The cooldown does not hold for a person's switchover, so it needs no flag.
		OverrideFlags: map[string]string{model.RuleUnlogged: "--accept-data-loss", model.RuleCooldown: ""},
		Verb:          "switch", doing: "switching %s over",
		Starts: func(r Run) string { return fmt.Sprintf("switches over from %s to %s", Name(r.From), Name(r.Planned)) },
	},
	Replace: {
		Name: "replace", ReplacesData: true, Runbook: runbooks.Replace, Record: model.RecordReplace,
		doing: "replacing the data of %s",
		Starts: func(r Run) string {
			return fmt.Sprintf("takes the data back to %s, on %s", r.Intent.Moment(), Name(r.Planned))
		},
	},
	Restart: {
		Name: "restart", KeepsEpoch: true, Runbook: runbooks.RollingRestart,
		doing:  "restarting %s",
		Starts: func(Run) string { return "restarts every node" },
	},
	Evacuation: {
		Name: "evacuation", Delegates: true, Regional: true,
		doing:  "evacuating %s",
		Starts: func(r Run) string { return "evacuates " + string(r.From.Region) },
	},
	Drill: {
		Name: "drill", Delegates: true, Record: model.RecordDrill,
		doing:  "a drill of %s",
		Starts: func(r Run) string { return fmt.Sprintf("is the drill %s (%s)", r.Drill.Name, r.Drill.Depth) },
	},
}

// Traits are those of the kind of run that is asked for.
func (i Intent) Traits() Traits { return runKinds[i.Kind] }

// Traits are those of the run's kind.
func (r Run) Traits() Traits { return r.Intent.Traits() }
