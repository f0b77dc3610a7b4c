package config

import (
	"cmp"
	"slices"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
)

func (d *decoder) drill(f field) model.Drill {
	o := f.object()
	drill := model.Drill{
		Service:        d.serviceName(o.required("service")),
		Kind:           chosen[model.DrillKind](o.optional("kind")),
		AcceptDataLoss: o.optional("accept_data_loss").flag(),
		BurnRate:       o.optional("abort").object().optional("burn_rate").count(),
	}
	s, steady := d.topology.Services[drill.Service], o.optional("steady").object()
	drill.Schedule = o.optional("schedule").schedule(o.optional("time_zone").timeZone())
	drill.SteadyFor, drill.Checks = steady.optional("for").duration(), d.checks(steady.optional("checks"))
	expect := o.optional("expect").object()
	usual := s.Objectives
	if drill.Kind == model.RebuildDrill && s.Backup != nil {
		usual = s.Backup.Objectives
	}
	drill.Expect.RTO = expect.optional("rto").durationOr(usual.RTO.Std())
	drill.Expect.RPO = expect.optional("rpo").durationOr(usual.RPO.Std())
	drill.Expect.ErrorRate = expect.optional("error_rate").percentage()
	if user, known := drillsInWords[drill.Kind]; known {
		o.refuseUnused(user, string(drill.Kind))
	}
	if drill.Kind == model.RebuildDrill && s.Home != "" && (s.Backup == nil || s.Backup.Engine != model.EngineBuiltin) {
		o.optional("kind").errorf("is rebuild, but %s has no backups by the built-in engine", drill.Service)
	}
	if drill.Kind == model.GameDay && o.required("fault").present() {
		drill.Fault = decodeFault(o.optional("fault"), drill.Service, s)
	}
	if through := o.optional("through"); through.present() && !drill.Kind.OnScratch() {
		drill.Through = d.through(through, drill.Service)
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
	drill.To = among(o.optional("to"), "regions", places)
	drill.Runbook = d.runbookFor(o.optional("runbook"), s, drill.Kind == model.SwitchoverDrill)
	if risk := drill.Risk(s); risk != "" && drill.Schedule != (model.Schedule{}) && !drill.AcceptDataLoss {
		o.optional("schedule").errorf("is set, but %s, and nobody would be asked; expected accept_data_loss: true, or no schedule", risk)
	}
	switch engine := s.Engine(); {
	case drill.Kind.OnScratch(), engine.HasAgents, len(s.Probes) > 0:
	case engine.HasData:
		o.optional("service").errorf("is %s, which has no probe; expected one, since a drill's client does not write to a managed database",
			drill.Service)
	default:
		o.optional("service").errorf("is %s, which has no database and no probe; expected one that a client could observe", drill.Service)
	}
	return drill
}

var drillsInWords = map[model.DrillKind]string{
	model.Rehearsal: "a rehearsal", model.RebuildDrill: "a rebuild", model.SwitchoverDrill: "a switchover",
	model.GameDay: "a game day, in which the cluster chooses,",
}

func (d *decoder) through(f field, service model.ServiceName) *model.Through {
	o := f.object()
	address, user := o.required("address"), o.required("user")
	through := &model.Through{Address: address.address(), User: user.satisfying("the name of a role, of at most 63 bytes", isSQLName)}
	file, env := o.either("password_file", "password_env")
	through.PasswordFile, through.PasswordEnv = file.file(), env.matching("the name of an environment variable")
	if model.IsOwnRole(through.User) {
		user.expected("a role of your own that is a member of %s, since a proxy admits none of failoverd's", model.ProbeRole)
	}
	if _, known := d.topology.Services[service]; !known || d.faultyServices[service] {
		return through
	}
	// An address that no listener has may be a balancer's, or a host's whose proxy listens on a wildcard.
	var toPrimary, fits, misleads bool
	for _, proxy := range d.topology.Proxies {
		for _, listener := range proxy.Listen {
			right, same := listener.Service == service && !listener.Replica, listener.Address == through.Address
			toPrimary, fits, misleads = toPrimary || right, fits || (same && right), misleads || (same && !right)
		}
	}
	if !toPrimary {
		f.errorf("is set, but no proxy leads to the primary of %s; expected a listener for it under proxies", service)
	} else if misleads && !fits {
		address.expected("the address of a listener that leads to the primary of %s", service)
	}
	return through
}

func decodeFault(f field, name model.ServiceName, s model.Service) *model.Fault {
	o := f.object()
	kind := o.required("kind")
	fault, duration, usual := &model.Fault{Kind: chosen[model.FaultKind](kind)}, o.optional("duration"), shape.UsualFault
	if fault.Kind == model.FaultKillLeader {
		duration.key.Form, usual = shape.Within("1s", model.FormatDuration(shape.LongestLeaderFault)), shape.LeaderFault
	}
	fault.Duration = duration.durationOr(usual)
	switch fault.Kind {
	case "":
		return fault
	case model.FaultLatency, model.FaultCut:
		fault.Toxiproxy, fault.Proxy = o.required("toxiproxy").url(), o.required("proxy").matching("the name of a proxy")
		if fault.Kind == model.FaultLatency {
			fault.Latency = o.required("latency").duration()
		}
	case model.FaultCommand:
		fault.Run, fault.Args = o.required("run").hook(), decodeArgs(o.optional("args"))
	}
	o.refuseUnused("the fault "+string(fault.Kind), string(fault.Kind))
	switch {
	case s.Home == "":
	case fault.Kind.OnPrimary() && s.Database == nil:
		kind.errorf("is %s, but %s has no database", fault.Kind, name)
	case !slices.Contains(s.AllowFaults, fault.Kind):
		kind.errorf("is %s, which %s does not allow; expected it in services.%[2]s.allow_faults", fault.Kind, name)
	}
	return fault
}

// checkDrillCanReturn refuses a drill that would leave a service where only a person can mend it.
func checkDrillCanReturn(kind field, drill model.Drill, s model.Service) {
	switch moves := drill.Fault != nil && drill.Fault.Kind != model.FaultKillLeader; {
	case drill.Kind.OnScratch() || drill.Kind == "":
	case s.Managed != nil && s.Managed.Driver == model.DriverRDS:
		kind.expected("rehearsal, since the promotion of an RDS replica cannot be undone")
	case s.Engine().NeedsFencer && moves:
		kind.expected("rehearsal or switchover, since only a person can undo the fence of a managed database")
	case moves && slices.ContainsFunc(s.Fencers, model.Fencer.CallsAWS):
		kind.expected("rehearsal or switchover, since only a person can undo what the fencers of %s do in EC2",
			cmp.Or(drill.Service, "the service"))
	}
}
