package model

import (
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/runbooks"
)

// DrillName names a drill.
type DrillName string

// DrillKind says how much of a real failover a drill is.
type DrillKind string

// The depths. A rehearsal touches no production data path.
const (
	Rehearsal       DrillKind = "rehearsal"
	SwitchoverDrill DrillKind = "switchover"
	GameDay         DrillKind = "game-day"
	RebuildDrill    DrillKind = "rebuild"
)

// OnScratch reports whether a drill works on a scratch copy, and so has no client and moves nothing.
func (d DrillKind) OnScratch() bool { return d == Rehearsal || d == RebuildDrill }

// Drill is an experiment on one service.
type Drill struct {
	Service ServiceName `json:"service"`
	Kind    DrillKind   `json:"kind"`
	// To is a region or a node, or empty for the best one.
	To string `json:"to,omitempty"`
	// Runbook, if set, is tried in place of the service's own.
	Runbook  RunbookName `json:"runbook,omitempty"`
	Schedule Schedule    `json:"schedule,omitzero"`
	// SteadyFor is how long a client must see no error, and Checks what else must hold, before anything is touched.
	SteadyFor Duration        `json:"steady_for_seconds"`
	Checks    []runbooks.Step `json:"checks,omitempty"`
	Expect    Hypothesis      `json:"expect"`
	// BurnRate is how many times faster than the objective allows the error budget may burn.
	BurnRate       int    `json:"burn_rate"`
	Fault          *Fault `json:"fault,omitempty"`
	AcceptDataLoss bool   `json:"accept_data_loss,omitempty"`
	// Through is nil for a client that finds the database by DNS.
	Through *Through `json:"through,omitempty"`
}

// Through is how a drill's client logs in at a proxy, which admits none of failoverd's own roles.
type Through struct {
	Address      Address `json:"address"`
	User         string  `json:"user"`
	PasswordFile string  `json:"password_file,omitempty"`
	PasswordEnv  string  `json:"password_env,omitempty"`
}

// Hypothesis is the worst that a client should see.
type Hypothesis struct {
	Objectives
	// ErrorRate is a percentage of the drill's time.
	ErrorRate float64 `json:"error_rate_percent"`
}

// FaultKind says what a fault breaks.
type FaultKind string

// The kinds of fault.
const (
	FaultKill       FaultKind = "kill"
	FaultFreeze     FaultKind = "freeze"
	FaultIsolate    FaultKind = "isolate"
	FaultKillLeader FaultKind = "kill-leader"
	FaultLatency    FaultKind = "latency"
	FaultCut        FaultKind = "cut"
	FaultCommand    FaultKind = "command"
)

// OnPrimary reports whether the fault takes the primary's host out.
func (k FaultKind) OnPrimary() bool { return k == FaultKill || k == FaultFreeze || k == FaultIsolate }

// Fault is what a game day breaks.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Duration is when it ends at the latest.
	Duration Duration `json:"duration_seconds"`
	// Toxiproxy is the URL of that program's API, and Proxy one of its proxies.
	Toxiproxy string   `json:"toxiproxy,omitempty"`
	Proxy     string   `json:"proxy,omitempty"`
	Latency   Duration `json:"latency_seconds,omitempty"`
	// Run names a hook, which gets "start" or "stop" before Args.
	Run  string   `json:"run,omitempty"`
	Args []string `json:"args,omitempty"`
}

// Risk says how a drill could lose acknowledged commits, or nothing.
func (d Drill) Risk(s Service) string {
	if d.Fault == nil || d.Fault.Kind == FaultKillLeader || !s.Engine().HasAgents || s.Durability() == SyncStrict {
		return ""
	}
	if s.Durability() == Sync && d.Fault.Kind.OnPrimary() {
		// The standby is lossless before the fault, and a silent primary cannot fall back.
		return ""
	}
	return fmt.Sprintf("the fault %s can cause a real failover, which with durability %s can lose up to %s of acknowledged commits",
		d.Fault.Kind, s.Durability(), FormatDuration(s.Objectives.RPO.Std()))
}

// DrillNames lists the drills in order of name.
func (t Topology) DrillNames() []DrillName { return slices.Sorted(maps.Keys(t.Drills)) }
