package policy

import (
	"slices"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
)

// bootstrap allows initdb only when no node has anything that it could replace,
// and every repository is known to have no backup of the service.
func (v View) bootstrap() commands.Command {
	if v.Cluster.CheckIdle(v.Name) != nil {
		return nil
	}
	if found := v.newestBackups(); found != v.Found {
		return commands.FindBackups{Service: v.Name, Found: found}
	}
	command, err := v.InitDB()
	if _, unread := v.Unread(command.Node); err != nil || unread || v.Found.SystemID != "" {
		return nil
	}
	return command
}

// InitDB returns the command that makes an empty database, whatever the repositories hold.
func (v View) InitDB() (commands.Bootstrap, error) {
	nodes := v.Spec.NodeNames()
	first := slices.IndexFunc(nodes, func(node model.MemberName) bool { return v.Place(node).Region == v.Spec.Home })
	switch {
	case first < 0:
		return commands.Bootstrap{}, model.Errorf(model.CodeInvalid, "%s has no database section in the topology", v.Name)
	case v.Epoch > 0:
		return commands.Bootstrap{}, model.Errorf(model.CodeConflict, "%s already has a database; see: drctl status %[1]s", v.Name)
	}
	for _, node := range nodes {
		if !v.Reports[node].Empty {
			return commands.Bootstrap{}, model.Errorf(model.CodeConflict, "the data_dir of %s is not known to be empty; see: drctl status", node)
		}
	}
	return commands.Bootstrap{Service: v.Name, Node: nodes[first]}, nil
}

// newestBackups returns the database with the newest backup that any node has seen, on its highest timeline.
func (v View) newestBackups() model.FoundBackups {
	best := v.Found
	for _, node := range v.Spec.NodeNames() {
		for _, h := range v.foundBackups(node) {
			switch {
			case h.SystemID == "":
			case h.SystemID == best.SystemID:
				if best.Timeline = max(best.Timeline, h.Timeline); h.BackedUp.After(best.BackedUp) {
					best.BackedUp, best.OtherKey = h.BackedUp, h.OtherKey
				}
			case best.SystemID == "" || h.BackedUp.After(best.BackedUp):
				best = h
			}
		}
	}
	return best
}

// foundBackups counts as unread what a node found under an earlier topology.
func (v View) foundBackups(node model.MemberName) []model.FoundBackups {
	spec, _ := v.Cluster.Topology.BackupSpec(v.Name)
	holdings := slices.Clone(v.Reports[node].FoundBackups)
	for i, h := range holdings {
		if h.Places != spec.Places() {
			holdings[i] = model.FoundBackups{Repository: h.Repository, Error: "the topology has just changed"}
		}
	}
	return holdings
}

// Unread returns a repository that a node has not been able to read.
func (v View) Unread(node model.MemberName) (model.FoundBackups, bool) {
	for _, h := range v.foundBackups(node) {
		if h.Error != "" {
			return h, true
		}
	}
	return model.FoundBackups{}, false
}

// chooseRebuilder picks the node on which a service with no database is restored. It does not wait for every host to be back.
func (v View) chooseRebuilder() (Target, *model.Refusal) {
	var candidates []model.MemberName
	for _, node := range v.Spec.NodeNames() {
		switch report := v.Reports[node]; {
		case report.Phase == model.PhaseUnmanaged:
			return Target{}, v.refuse(model.RuleHealthyTarget, "%s already holds a database, which may be newer than the backups", node).
				because("to use it: drctl adopt %s", v.Name).because("to restore all the same, move its data_dir away").final()
		case report.Empty && slices.ContainsFunc(v.foundBackups(node), func(h model.FoundBackups) bool { return h.SystemID == v.Found.SystemID }):
			candidates = append(candidates, node)
		}
	}
	if len(candidates) == 0 {
		return Target{}, v.refuse(model.RuleHealthyTarget, "%s has no node to restore on", v.Name).
			because("start an agent that has an empty data_dir and can read the repository %s", v.Found.Repository).final()
	}
	atHome := slices.IndexFunc(candidates, func(node model.MemberName) bool { return v.Place(node).Region == v.Spec.Home })
	return Target{Placement: v.Place(candidates[max(0, atHome)])}, nil
}
