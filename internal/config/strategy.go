package config

import (
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

// checkStrategy refuses a service that could not do what it says.
func (d *decoder) checkStrategy(o object, s model.Service) {
	if region, ok := d.topology.MajorityRegion(); ok && model.IsName(string(region)) && len(d.topology.Servers)%2 == 1 &&
		len(d.topology.Servers) > 1 && s.Failover.Mode == model.Automatic {
		o.optional("failover").optional("mode").expected(
			"manual or approval, or servers in three regions, since losing %s would leave no majority of them to fail over", region)
	}
	strategy := o.optional("strategy")
	switch s.Strategy {
	case model.BackupRestore:
		d.checkBackupRestore(o, s)
	case model.ActiveActive:
		if !s.HasWeightedRecords() && !o.excuses("records") {
			strategy.errorf("is active-active, but no record has weights; expected one that spreads over the regions")
		} else if len(s.Probes) == 0 && !o.excuses("probes") {
			strategy.errorf("is active-active, but the service has no probes; expected some, to tell which regions are well")
		}
	case model.WarmStandby, model.PilotLight:
	}
}

func (d *decoder) checkBackupRestore(o object, s model.Service) {
	strategy := o.optional("strategy")
	switch {
	case o.excuses("backup") || o.excuses("database"):
	case s.Managed != nil:
		strategy.expected("another strategy, since a managed database fails over only to a replica")
	case s.Backup == nil:
		strategy.errorf("is backup-restore, but the service has no backups; expected a database and a backup section")
	case len(s.Regions()) < 2:
		strategy.errorf("is backup-restore, but there is no node outside %s; "+
			"expected one to restore on, whose data_dir stays empty until then", s.Home)
	case s.Durability().Waits():
		strategy.errorf("is backup-restore, which has no standby for commits to wait for; expected durability: async")
	case s.Backup.Traits().UsesRepositories && !slices.ContainsFunc(s.Backup.Repositories, func(name model.RepositoryName) bool {
		return d.topology.Repositories[name].Region != s.Home
	}):
		strategy.errorf("is backup-restore, but every repository is in %s; expected one that would survive the loss of that region", s.Home)
	case s.Objectives.RPO != 0 && s.Objectives.RPO <= s.Backup.ArchiveTimeout+s.Failover.Lease:
		o.optional("objectives").errorf("has an RPO of %s; expected more than archive_timeout and the lease together, %s, "+
			"since only archived WAL is restored",
			model.FormatDuration(s.Objectives.RPO.Std()), model.FormatDuration((s.Backup.ArchiveTimeout + s.Failover.Lease).Std()))
	}
}

// checkCycles refuses services that would wait for one another.
func (d *decoder) checkCycles(services []pair) {
	t := d.topology
	depending := cycles(d.serviceNames, func(name model.ServiceName) []model.ServiceName { return t.Services[name].DependsOn })
	calling := cycles(d.serviceNames, t.Called)
	for _, p := range services {
		name, o := model.ServiceName(p.key.node.Text), object{field: p.value}
		if depending[name] {
			o.optional("depends_on").errorf("leads back to %s; expected no cycle", name)
		}
		if calling[name] {
			p.value.errorf("has a runbook that leads, through its runbook steps, back to %s; expected no cycle", name)
		}
	}
}

// cycles finds a service on every cycle, and follows each edge once.
func cycles(names []model.ServiceName, next func(model.ServiceName) []model.ServiceName) map[model.ServiceName]bool {
	onPath, found := map[model.ServiceName]bool{}, map[model.ServiceName]bool{}
	var visit func([]model.ServiceName)
	visit = func(names []model.ServiceName) {
		for _, name := range names {
			if open, seen := onPath[name]; open {
				found[name] = true
			} else if !seen {
				onPath[name] = true
				visit(next(name))
				onPath[name] = false
			}
		}
	}
	visit(names)
	return found
}
