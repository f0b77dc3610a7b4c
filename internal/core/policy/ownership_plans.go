package policy

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// PlanAdoption allows an adoption if every node is accounted for, and they hold one database with one primary.
func (v View) PlanAdoption(surveys Surveys) (commands.Adopt, summary.OwnershipPlan, error) {
	p := v.newOwnershipPlan(surveys, "without it, nothing shows that there is only one primary")
	primaries := slices.DeleteFunc(v.Spec.NodeNames(), func(node model.MemberName) bool { return !surveys[node].Primary })
	var databases []string
	systems := map[wal.SystemID]bool{}
	for _, node := range v.Spec.NodeNames() {
		if id := surveys[node].SystemID; id != "" {
			systems[id], databases = true, append(databases, fmt.Sprintf("%s has %s", node, id))
		}
	}
	switch {
	case len(systems) > 1:
		p.refuse("the system identifiers differ: %s; a standby must be a copy of the primary, or have an empty data_dir", state.List(databases))
	case len(primaries) > 1:
		p.refuse("each of %s is a primary; stop all but one, and make the others its standbys or empty them", state.List(primaries))
	case len(primaries) == 0 && len(p.obstacles) == 0:
		p.refuse("none of %s is a running primary", state.List(v.Spec.NodeNames()))
	}
	if len(systems) > 1 || len(primaries) != 1 {
		plan, err := p.result("adopted")
		return commands.Adopt{}, plan, err
	}

	primary := surveys[primaries[0]]
	p.Primary, p.SystemID = primaries[0], primary.SystemID
	// Two copies of one database take the same number, and an archive can hold only one history for it.
	retried := slices.Equal(primary.Lineage, v.Lineage) && !v.Writing
	if primary.Copy && p.SystemID == v.SystemID && primary.Lineage.Current() <= v.Lineage.Current() && !retried {
		p.refuse("the copy on %s is on timeline %d, and %s has reached %d since it was restored; restore it again",
			p.Primary, primary.Lineage.Current(), v.Name, v.Lineage.Current())
	}
	command := commands.Adopt{
		Service: v.Name, Epoch: v.Epoch, Topology: v.Cluster.TopologyVersion, Primary: p.Primary,
		SystemID: p.SystemID, Lineage: primary.Lineage, Layouts: map[model.MemberName]model.Layout{},
	}
	for _, node := range v.Spec.NodeNames() {
		survey := surveys[node]
		if node != p.Primary {
			p.add(p.Primary, model.ChangeSlot, "create %s", model.SlotName(node))
		}
		if survey.Empty {
			p.add(node, model.ChangeClone, "copy %s into the empty %s", p.Primary, v.Spec.Nodes()[node].DataDir)
			continue
		}
		if node != p.Primary && len(p.obstacles) == 0 && !primary.Lineage.Contains(survey.Redo) {
			p.refuse("%s is at %s, which is not in the history of %s; rewind it or empty its data_dir", node, survey.Redo, p.Primary)
		}
		if node == p.Primary || !slices.Contains(primary.Slots, survey.Layout.Slot) {
			survey.Layout.Slot = ""
		} else {
			p.add(p.Primary, model.ChangeSlot, "drop %s, once %s streams through its new slot", survey.Layout.Slot, node)
		}
		command.Layouts[node], command.MaxTimeline = survey.Layout, max(command.MaxTimeline, survey.MaxTimeline)
	}
	p.add("", model.ChangeRole, "create %s, a superuser that only the agent can log in as, on its own host", model.AgentRole)
	p.add("", model.ChangeRole, "create %s and %s, and in them a role for each node and server, with a password that only it knows",
		model.ReplicatorRole, model.ProbeRole)
	p.add("", model.ChangeTable,
		"create failoverd.heartbeat, failoverd.drill and their schema, in the database %s; if that is missing, closed or "+
			"published as a whole, in a new database %s", model.UsualDatabase, model.OwnDatabase)
	if v.SystemID != "" && v.SystemID != p.SystemID && v.Spec.Backup != nil {
		p.add("", model.ChangeNotice, "this is another database than before; for the older backups: drctl restore %s --into older --system-id %s",
			v.Name, v.SystemID)
	}
	plan, err := p.result("adopted")
	return command, plan, err
}

// PlanRelease allows a release if every node can be left running, with the holder as its primary.
func (v View) PlanRelease(surveys Surveys) (commands.Release, summary.OwnershipPlan, error) {
	command := commands.Release{Service: v.Name, Epoch: v.Epoch, AsFound: v.Ownership.Primary == v.Holder}
	if err := v.Cluster.CheckRelease(v.Name); err != nil {
		return command, summary.OwnershipPlan{}, err
	}
	p := v.newOwnershipPlan(surveys, "start it, or remove the node from the topology")
	for _, node := range v.Spec.NodeNames() {
		report, heard := v.Report(node)
		_, answered := surveys[node]
		// An adoption that has not got far can always be taken back.
		untaken := slices.Contains(v.Ownership.Pending, node) && v.Ownership.Primary == v.Holder
		switch {
		case !answered:
		case !heard:
			p.refuse("%s has not reported in epoch %d", node, v.Epoch)
		case report.Unfit != "" && !untaken:
			p.refuse("%s is unfit: %s", node, report.Unfit)
		case !untaken && !slices.Contains([]model.Phase{model.PhasePrimary, model.PhaseStandby, model.PhaseUnmanaged}, report.Phase):
			p.refuse("%s is %s: %s; wait for it to run, or remove it from the topology", node, report.Phase, report.Detail)
		}
		command.AsFound = command.AsFound && (node == v.Holder || surveys[node].Follows)
	}

	roles := []string{model.ProbeRole}
	if v.Ownership.Adopted != 0 {
		roles = append(roles, model.AgentRole)
	}
	if command.AsFound {
		roles = append(roles, model.ReplicatorRole)
	} else {
		p.add("", model.ChangeRole, "keep %s for the standbys, with a random password and a line in pg_hba.conf", model.ReplicatorRole)
		p.add("", model.ChangeNotice, "commits wait for no standby until you set synchronous_standby_names")
	}
	for _, node := range v.Standbys() {
		if !command.AsFound {
			p.add(node, model.ChangeSetting, "primary_conninfo and primary_slot_name, in postgresql.auto.conf: follow %s through the slot %s",
				v.Holder, model.SlotName(node))
			continue
		}
		p.add(node, model.ChangeSetting, "primary_conninfo and primary_slot_name: as before the adoption")
		if slot := v.Ownership.Layouts[node].Slot; slot != "" {
			p.add(v.Holder, model.ChangeSlot, "create %s again", slot)
		}
	}
	p.add("", model.ChangeRole, "drop %s", state.List(roles))
	if v.Ownership.Passwords(*v.Spec.Database) {
		p.add("", model.ChangeRole, "drop the role of each node and server")
	}
	p.add("", model.ChangeTable, "drop failoverd.heartbeat, failoverd.drill and their schema, and the database %s if it then holds nothing",
		model.OwnDatabase)
	p.add("", model.ChangeSlot, "drop failoverd's slots that no standby needs")
	p.add("", model.ChangeNotice, "nothing fails over or is backed up any more, and the DNS records go on naming %s", v.Holder)
	plan, err := p.result("released")
	return command, plan, err
}
