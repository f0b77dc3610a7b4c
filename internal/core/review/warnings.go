package review

import (
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

// ChangedListeners lists the members of both topologies whose dns or health address differs.
func ChangedListeners(t model.Topology, before model.Topology) []model.MemberName {
	old, next := listeners(before), listeners(t)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(next)), func(name model.MemberName) bool {
		was, known := old[name]
		return !known || was == next[name]
	})
}

func listeners(t model.Topology) map[model.MemberName][2]model.Address {
	all := map[model.MemberName][2]model.Address{}
	for name, server := range t.Servers {
		all[name] = [2]model.Address{server.Health, server.DNS}
	}
	for name, agent := range t.Agents {
		all[name] = [2]model.Address{agent.Health}
	}
	for name, proxy := range t.Proxies {
		all[name] = [2]model.Address{proxy.Health}
	}
	for _, service := range t.Services {
		for name, node := range service.Nodes() {
			all[name] = [2]model.Address{node.Health}
		}
	}
	return all
}

// Warnings lists what is allowed in the topology but weakens it.
func Warnings(t model.Topology) []string {
	var warnings []string
	if region, ok := t.MajorityRegion(); ok {
		warnings = append(warnings, fmt.Sprintf(
			"losing %s would leave no majority of the servers, so nothing could fail over; spread the servers over three regions", region))
	}
	for _, name := range t.ServiceNames() {
		service := t.Services[name]
		switch alone := len(service.Regions()) == 1; {
		case service.Managed != nil:
			warnings = append(warnings, managedWarnings(name, service)...)
		case alone && service.Database != nil:
			warnings = append(warnings, fmt.Sprintf("%s has no standby outside %s, so it cannot survive the loss of that region",
				name, service.Home))
		case alone:
			warnings = append(warnings, fmt.Sprintf("%s has no record or probe outside %s, so it has nowhere to fail over to",
				name, service.Home))
		case service.Database == nil && service.Failover.Mode == model.Automatic && len(service.Probes) == 0:
			warnings = append(warnings, fmt.Sprintf("%s is automatic but has no database and no probe, so nothing would notice a failure",
				name))
		}
		if service.Backup != nil {
			warnings = append(warnings, backupWarnings(t, name, service)...)
		}
	}
	answersDNS := slices.ContainsFunc(t.ServerNames(), func(name model.MemberName) bool { return t.Servers[name].DNS != "" })
	for _, zone := range slices.Sorted(maps.Keys(t.Zones)) {
		if t.Zones[zone].Provider == model.ProviderBuiltin && !answersDNS {
			warnings = append(warnings, fmt.Sprintf("no server has a dns address, so nothing answers for the zone %s", zone))
		}
	}
	return warnings
}

func backupWarnings(t model.Topology, name model.ServiceName, service model.Service) []string {
	b, parameters := service.Backup, service.Database.Parameters
	traits := b.Traits()
	awayFromHome := func(repository model.RepositoryName) bool { return t.Repositories[repository].Region != service.Home }
	var warnings []string
	for _, rule := range []struct {
		applies bool
		text    string
	}{
		{b.Schedule == model.Schedule{},
			"has no schedule for backups, so each restore replays all the WAL since the last one taken by hand"},
		{b.Verify.Schedule == model.Schedule{}, "has no schedule for restore tests, so nothing shows that its backups work"},
		{traits.UsesRepositories && !slices.ContainsFunc(b.Repositories, awayFromHome),
			fmt.Sprintf("has no repository outside %s, so its backups would be lost with that region", service.Home)},
		{traits.UsesRepositories && b.Retain.Std() < model.OneDay,
			fmt.Sprintf("keeps its backups for only %s", model.FormatDuration(b.Retain.Std()))},
		{b.Objectives.RPO <= b.ArchiveTimeout,
			fmt.Sprintf("may archive only every %s, so its backups cannot be sure to meet their RPO of %s",
				model.FormatDuration(b.ArchiveTimeout.Std()), model.FormatDuration(b.Objectives.RPO.Std()))},
		{traits.UsesArchiveCommand && (parameters["archive_mode"] == "" || parameters["archive_command"] == ""),
			"uses pgBackRest, which needs archive_mode and archive_command; set them in database.parameters"},
	} {
		if rule.applies {
			warnings = append(warnings, string(name)+" "+rule.text)
		}
	}
	return warnings
}

func managedWarnings(name model.ServiceName, s model.Service) (warnings []string) {
	if len(s.Managed.Members) == 1 {
		warnings = append(warnings, fmt.Sprintf("%s has no replica outside %s, so it cannot survive the loss of that region", name, s.Home))
	}
	if s.Objectives.RPO <= s.Failover.Lease {
		warnings = append(warnings, fmt.Sprintf("%s can lose more than its RPO of %s: a primary that is cut off takes writes until it is "+
			"fenced, which is after %s at the earliest",
			name, model.FormatDuration(s.Objectives.RPO.Std()), model.FormatDuration(s.Failover.Lease.Std())))
	}
	return warnings
}
