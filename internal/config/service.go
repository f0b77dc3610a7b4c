package config

import (
	"cmp"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
)

func (d *decoder) service(f field) model.Service {
	o := d.withClass(f).object()
	home := o.required("home")
	s := model.Service{
		Home:        d.region(home),
		Strategy:    chosen[model.Strategy](o.optional("strategy")),
		Failover:    decodeFailover(o.optional("failover")),
		DependsOn:   each(o.optional("depends_on"), d.serviceName),
		AllowFaults: each(o.optional("allow_faults"), chosen[model.FaultKind]),
		Readiness:   d.readiness(o.optional("readiness")),
	}
	if class := o.optional("class"); class.present() {
		s.Class = class.node.Text
	}
	for _, item := range o.optional("residency").list() {
		if label := item.jurisdiction(); label != "" {
			s.Residency = append(s.Residency, label)
		}
	}
	if database := o.optional("database"); isManaged(database) {
		if s.Managed = d.managed(database, s); !o.optional("failover").optional("lease").present() {
			s.Failover.Lease = model.Duration(shape.ManagedLease)
		}
	} else if database.present() {
		s.Database = d.database(database, s)
		checkHomeHasNode(home, s)
	} else {
		d.checkResidency(home, s, s.Home)
	}
	s.Objectives, s.Availability = decodeObjectives(o.optional("objectives"), s)
	s.Probes = each(o.optional("probes"), d.probe)
	records := o.optional("records").list()
	for _, item := range records {
		s.Records = append(s.Records, d.record(item, s))
	}
	checkRecordsCoverRegions(records, s)
	s.Capacity = each(o.optional("capacity"), func(item field) model.Capacity { return d.capacity(item, s) })
	if backup := o.optional("backup"); backup.present() && s.Database != nil {
		s.Backup = d.backup(backup, s)
	} else if backup.present() && s.Managed != nil {
		s.Managed.Tests = d.managedTests(backup, s.Managed)
	} else if backup.present() && !o.excuses("database") {
		backup.errorf("is set, but the service has no database to back up")
	}
	s.Runbooks = d.serviceRunbooks(o.optional("runbooks"), s)
	if s.Fencers = d.fencers(o.optional("fencers"), s); s.Managed != nil {
		checkManaged(o, s)
	}
	d.checkStrategy(o, s)
	return s
}

func (d *decoder) serviceName(f field) model.ServiceName { return among(f, "services", d.serviceNames) }

func (d *decoder) readiness(f field) model.ReadinessSettings {
	o := f.object()
	return model.ReadinessSettings{
		Every:       o.optional("every").duration(),
		DrillWithin: o.optional("drill_within").duration(),
		TestWithin:  o.optional("restore_test_within").duration(),
		Checks:      d.checks(o.optional("checks")),
	}
}

func decodeFailover(f field) model.Failover {
	o := f.object()
	mode := chosen[model.FailoverMode](o.optional("mode"))
	if mode == model.Manual || mode == model.Automatic {
		o.refuse("the "+string(mode)+" mode", "approval_timeout", "on_timeout")
	}
	timeout, approves := decodeTimeout(o, "approval_timeout")
	lease := shape.AutomaticLease
	if mode == model.Manual || mode == model.Approval {
		lease = shape.UsualLease
	}
	return model.Failover{
		Mode:          mode,
		Lease:         o.optional("lease").durationOr(lease),
		Cooldown:      o.optional("cooldown").duration(),
		RestartBudget: o.optional("restart_budget").duration(),
		SlowAfter:     o.optional("slow_after").duration(),
		LeaveAfter:    o.optional("leave_after").duration(),
		Drain:         o.optional("drain").duration(),

		AcceptUnloggedLoss: o.optional("accept_unlogged_loss").flag(),

		ApprovalTimeout: timeout, TimeoutApproves: approves,
	}
}

// decodeTimeout reads how long an approval is waited for, and what then decides.
func decodeTimeout(o object, key string) (timeout model.Duration, approves bool) {
	if then := o.optional("on_timeout"); then.present() && !o.optional(key).present() && !o.excuses(key) {
		then.errorf("is set, but %s is not", key)
	}
	return o.optional(key).duration(), chosen[string](o.optional("on_timeout")) == "approve"
}

func decodeObjectives(f field, s model.Service) (objectives model.Objectives, availability float64) {
	o := f.object()
	rto, rpo, lease := o.optional("rto"), o.optional("rpo"), s.Failover.Lease.Std()
	usualRTO, usualRPO := max(shape.UsualRTO, 2*lease), max(shape.UsualRPO, 2*lease)
	if s.Strategy == model.BackupRestore {
		usualRTO, usualRPO = shape.RestoreObjective, shape.RestoreObjective
	}
	problems := len(f.report.Problems)
	objectives = model.Objectives{RTO: rto.durationOr(usualRTO), RPO: rpo.durationOr(usualRPO)}
	switch durability := s.Durability(); {
	case len(f.report.Problems) > problems:
	case objectives.RPO == 0 && (durability == model.Async || durability == model.Sync):
		rpo.expected("more than zero, which only durability: sync-strict can promise")
	case durability == model.Async && objectives.RPO.Std() <= lease:
		rpo.expected("more than the lease of %s, since a primary that is cut off may take writes for that long",
			model.FormatDuration(lease))
	}
	if s.Failover.Mode == model.Automatic && objectives.RTO != 0 && objectives.RTO.Std() <= lease {
		rto.expected("more than the lease of %s, since a failover waits for that long", model.FormatDuration(lease))
	}
	return objectives, o.optional("availability").percentage()
}

func (d *decoder) checkResidency(f field, s model.Service, name model.RegionName) {
	if region := d.topology.Regions[name]; name != "" && !s.Allows(region) {
		f.errorf("is %s, whose jurisdiction is %s; expected a region within the service's residency: %s",
			f.node.Describe(), cmp.Or(region.Jurisdiction, "not set"), shape.Choices(s.Residency))
	}
}

func checkHomeHasNode(home field, s model.Service) {
	for _, node := range s.Nodes() {
		if node.Region == s.Home || node.Region == "" {
			return
		}
	}
	if s.Home != "" && len(s.Nodes()) > 0 {
		home.expected("a region that has one of the service's database nodes")
	}
}

// perRegion reads a mapping from regions to values.
func perRegion[T any](d *decoder, f field, value func(field) T) map[model.RegionName]T {
	if f.empty() {
		f.errorf("is empty; expected a value for at least one region")
	}
	var values map[model.RegionName]T
	for _, p := range f.pairs() {
		put(&values, d.region(p.key), value(p.value))
	}
	return values
}
