package config

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/runbooks"
)

// DrillName names a drill.
type DrillName string

// Depth says how much of a real failover a drill is.
type Depth string

// The depths. A rehearsal touches no production data path.
const (
	Rehearsal       Depth = "rehearsal"
	SwitchoverDrill Depth = "switchover"
	GameDay         Depth = "game-day"
	RebuildDrill    Depth = "rebuild"
)

// OnScratch reports whether a drill works on a scratch copy, and so has no client and moves nothing.
func (d Depth) OnScratch() bool { return d == Rehearsal || d == RebuildDrill }

// Drill is an experiment on one service.
type Drill struct {
	Service ServiceName `json:"service"`
	Kind    Depth       `json:"kind"`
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
	if d.Fault == nil || d.Fault.Kind == FaultKillLeader || s.Database == nil || s.Durability() == SyncStrict {
		return ""
	}
	if s.Durability() == Sync && d.Fault.Kind.OnPrimary() {
		// The standby is lossless before the fault, and a silent primary cannot fall back.
		return ""
	}
	return fmt.Sprintf("the fault %s can cause a real failover, which with durability %s can lose up to %s of acknowledged commits",
		d.Fault.Kind, s.Durability(), formatDuration(s.Objectives.RPO.Std()))
}

// DrillNames lists the drills in order of name.
func (t Topology) DrillNames() []DrillName { return slices.Sorted(maps.Keys(t.Drills)) }

func (d *decoder) drill(f field) Drill {
	o := f.shaped(drillShape)
	drill := Drill{
		Service:        d.serviceName(o.required("service")),
		Kind:           oneOf(o.optional("kind"), Rehearsal, SwitchoverDrill, GameDay, RebuildDrill),
		AcceptDataLoss: o.optional("accept_data_loss").flag(false),
		BurnRate:       10,
	}
	s, steady := d.topology.Services[drill.Service], o.optional("steady").shaped(steadyShape)
	if zone := o.optional("time_zone").timeZone("UTC"); o.optional("schedule").present() {
		drill.Schedule = o.optional("schedule").schedule("", zone)
	}
	drill.SteadyFor, drill.Checks = steady.optional("for").duration(2*time.Second, 100*time.Millisecond, time.Hour), d.checks(steady.optional("checks"))
	expect := o.optional("expect").shaped(expectShape)
	usual := s.Objectives
	if drill.Kind == RebuildDrill && s.Backup != nil {
		usual = s.Backup.Objectives
	}
	drill.Expect.RTO = expect.optional("rto").duration(usual.RTO.Std(), 0, 365*day)
	drill.Expect.RPO = expect.optional("rpo").duration(usual.RPO.Std(), 0, 365*day)
	drill.Expect.ErrorRate = expect.optional("error_rate").percentage(100, 0, 100)
	if rate := o.optional("abort").shaped(abortShape).optional("burn_rate"); rate.present() {
		drill.BurnRate = rate.count(1_000_000)
	}
	switch drill.Kind {
	case Rehearsal:
		o.refuse("a rehearsal", "fault", "expect", "abort", "accept_data_loss")
	case RebuildDrill:
		o.refuse("a rebuild", "to", "runbook", "fault", "abort", "accept_data_loss")
		if s.Home != "" && (s.Backup == nil || s.Backup.Engine != EngineBuiltin) {
			o.optional("kind").errorf("is rebuild, but %s has no backups by the built-in engine", drill.Service)
		}
	case SwitchoverDrill:
		o.refuse("a switchover", "fault", "accept_data_loss")
	case GameDay:
		o.refuse("a game day, in which the cluster chooses,", "to", "runbook")
		if fault := o.required("fault"); fault.present() {
			drill.Fault = decodeFault(fault, drill.Service, s)
		}
	}
	if s.Home == "" {
		return drill
	}
	checkDrillCanReturn(o.optional("kind"), drill, s)
	var places []string
	for _, region := range s.Regions() {
		places = append(places, string(region))
	}
	for _, node := range s.NodeNames() {
		places = append(places, string(node))
	}
	drill.To, drill.Runbook = among(o.optional("to"), "regions", places), d.runbookFor(o.optional("runbook"), s, drill.Kind == SwitchoverDrill)
	if risk := drill.Risk(s); risk != "" && drill.Schedule != (Schedule{}) && !drill.AcceptDataLoss {
		o.optional("schedule").errorf("is set, but %s, and nobody would be asked; expected accept_data_loss: true, or no schedule", risk)
	}
	if !drill.Kind.OnScratch() && s.Managed != nil && len(s.Probes) == 0 {
		o.optional("service").errorf("is %s, which has no probe; expected one, since a drill's client does not write to a managed database", drill.Service)
	} else if !drill.Kind.OnScratch() && s.Database == nil && len(s.Probes) == 0 {
		o.optional("service").errorf("is %s, which has no database and no probe; expected one that a client could observe", drill.Service)
	}
	return drill
}

func (f field) faultKind() FaultKind {
	return oneOf(f, FaultKill, FaultFreeze, FaultIsolate, FaultKillLeader, FaultLatency, FaultCut, FaultCommand)
}

var proxyPattern = newPattern(`^\w[\w.-]{0,99}$`)

func decodeFault(f field, name ServiceName, s Service) *Fault {
	o := f.shaped(faultShape)
	kind := o.required("kind")
	fault, usual, longest := new(Fault), time.Minute, time.Hour
	if kind.present() {
		fault.Kind = kind.faultKind()
	}
	if fault.Kind == FaultKillLeader {
		// Nothing can reach a dead server to end it early, and meanwhile a real loss could cost the majority.
		usual, longest = 10*time.Second, 30*time.Second
	}
	fault.Duration = o.optional("duration").duration(usual, time.Second, longest)
	switch user := "the fault " + string(fault.Kind); fault.Kind {
	case "":
		return fault
	case FaultLatency, FaultCut:
		fault.Toxiproxy, fault.Proxy = o.required("toxiproxy").url(), o.required("proxy").matching(proxyPattern, "the name of a proxy")
		if o.refuse(user, "run", "args"); fault.Kind == FaultCut {
			o.refuse(user, "latency")
		} else {
			fault.Latency = o.required("latency").duration(0, time.Millisecond, time.Minute)
		}
	case FaultCommand:
		fault.Run, fault.Args = o.required("run").hook(), decodeArgs(o.optional("args"))
		o.refuse(user, "toxiproxy", "proxy", "latency")
	default:
		o.refuse(user, "toxiproxy", "proxy", "latency", "run", "args")
	}
	switch {
	case s.Home == "":
	case fault.Kind.OnPrimary() && s.Database == nil:
		kind.errorf("is %s, but %s has no database", fault.Kind, name)
	case !slices.Contains(s.AllowFaults, fault.Kind):
		kind.errorf("is %s, which %s does not allow; expected it in services.%[2]s.allow_faults", fault.Kind, name)
	}
	return fault
}
