package config

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

func (d *decoder) drill(f field) model.Drill {
	o := f.shaped(drillShape)
	drill := model.Drill{
		Service:        d.serviceName(o.required("service")),
		Kind:           oneOf(o.optional("kind"), model.Rehearsal, model.SwitchoverDrill, model.GameDay, model.RebuildDrill),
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
	if drill.Kind == model.RebuildDrill && s.Backup != nil {
		usual = s.Backup.Objectives
	}
	drill.Expect.RTO = expect.optional("rto").duration(usual.RTO.Std(), 0, 365*model.OneDay)
	drill.Expect.RPO = expect.optional("rpo").duration(usual.RPO.Std(), 0, 365*model.OneDay)
	drill.Expect.ErrorRate = expect.optional("error_rate").percentage(100, 0, 100)
	if rate := o.optional("abort").shaped(abortShape).optional("burn_rate"); rate.present() {
		drill.BurnRate = rate.count(1_000_000)
	}
	switch drill.Kind {
	case model.Rehearsal:
		o.refuse("a rehearsal", "fault", "expect", "abort", "accept_data_loss")
	case model.RebuildDrill:
		o.refuse("a rebuild", "to", "runbook", "fault", "abort", "accept_data_loss")
		if s.Home != "" && (s.Backup == nil || !s.Backup.Traits().UsesRepositories) {
			o.optional("kind").errorf("is rebuild, but %s has no backups by the built-in engine", drill.Service)
		}
	case model.SwitchoverDrill:
		o.refuse("a switchover", "fault", "accept_data_loss")
	case model.GameDay:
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
	drill.To, drill.Runbook = among(o.optional("to"), "regions", places), d.runbookFor(o.optional("runbook"), s, drill.Kind == model.SwitchoverDrill)
	if risk := drill.Risk(s); risk != "" && drill.Schedule != (model.Schedule{}) && !drill.AcceptDataLoss {
		o.optional("schedule").errorf("is set, but %s, and nobody would be asked; expected accept_data_loss: true, or no schedule", risk)
	}
	if !drill.Kind.OnScratch() && s.Managed != nil && len(s.Probes) == 0 {
		o.optional("service").errorf("is %s, which has no probe; expected one, since a drill's client does not write to a managed database", drill.Service)
	} else if !drill.Kind.OnScratch() && s.Database == nil && len(s.Probes) == 0 {
		o.optional("service").errorf("is %s, which has no database and no probe; expected one that a client could observe", drill.Service)
	}
	return drill
}

func (f field) faultKind() model.FaultKind {
	return oneOf(f, model.FaultKill, model.FaultFreeze, model.FaultIsolate, model.FaultKillLeader, model.FaultLatency, model.FaultCut, model.FaultCommand)
}

var proxyPattern = newPattern(`^\w[\w.-]{0,99}$`)

func decodeFault(f field, name model.ServiceName, s model.Service) *model.Fault {
	o := f.shaped(faultShape)
	kind := o.required("kind")
	fault, usual, longest := new(model.Fault), time.Minute, time.Hour
	if kind.present() {
		fault.Kind = kind.faultKind()
	}
	if fault.Kind == model.FaultKillLeader {
		// Nothing can reach a dead server to end it early, and meanwhile a real loss could cost the majority.
		usual, longest = 10*time.Second, 30*time.Second
	}
	fault.Duration = o.optional("duration").duration(usual, time.Second, longest)
	switch user := "the fault " + string(fault.Kind); fault.Kind {
	case "":
		return fault
	case model.FaultLatency, model.FaultCut:
		fault.Toxiproxy, fault.Proxy = o.required("toxiproxy").url(), o.required("proxy").matching(proxyPattern, "the name of a proxy")
		if o.refuse(user, "run", "args"); fault.Kind == model.FaultCut {
			o.refuse(user, "latency")
		} else {
			fault.Latency = o.required("latency").duration(0, time.Millisecond, time.Minute)
		}
	case model.FaultCommand:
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
