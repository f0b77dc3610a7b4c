package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// reconcileOwnership follows a database as it changes hands, and decides for one that failoverd does not run.
func (v View) reconcileOwnership() (command commands.Command, decided bool) {
	released := v.Ownership.Released
	for _, node := range v.Ownership.Pending {
		report, _ := v.Report(node)
		done := report.Phase == model.PhaseUnmanaged
		if !released {
			done = v.Writing && (report.Phase == model.PhasePrimary || report.Phase == model.PhaseStandby)
		}
		if _, kept := v.Spec.Nodes()[node]; done || !kept {
			return commands.HandOver{Service: v.Name, Epoch: v.Epoch, Node: node, Released: released}, true
		}
	}
	return nil, released
}

// Surveys are those of the nodes that answered.
type Surveys map[model.MemberName]model.Survey

// ownershipPlan collects what a change of hands does, and what is in its way.
type ownershipPlan struct {
	summary.OwnershipPlan
	obstacles []string
}

func (v View) newOwnershipPlan(surveys Surveys, ifAway string) *ownershipPlan {
	p := &ownershipPlan{OwnershipPlan: summary.OwnershipPlan{Service: v.Name, Epoch: v.Epoch, Primary: v.Holder, SystemID: v.SystemID}}
	for _, node := range v.Spec.NodeNames() {
		survey, answered := surveys[node]
		if !answered {
			p.refuse("the agent of %s does not answer; %s", node, ifAway)
		}
		for _, obstacle := range survey.Obstacles {
			p.refuse("%s: %s", node, obstacle)
		}
		for _, change := range survey.Changes {
			p.add(node, change.Kind, "%s", change.What)
		}
	}
	return p
}

func (p *ownershipPlan) add(node model.MemberName, kind model.ChangeKind, format string, args ...any) {
	p.Changes = append(p.Changes, model.Change{Node: node, Kind: kind, What: fmt.Sprintf(format, args...)})
}

func (p *ownershipPlan) refuse(format string, args ...any) {
	p.obstacles = append(p.obstacles, fmt.Sprintf(format, args...))
}

func (p *ownershipPlan) result(verb string) (summary.OwnershipPlan, error) {
	if len(p.obstacles) > 0 {
		return summary.OwnershipPlan{}, model.Errorf(model.CodeRefused, "%s cannot be %s, and nothing was changed\n  %s",
			p.Service, verb, strings.Join(p.obstacles, "\n  "))
	}
	slices.SortStableFunc(p.Changes, func(a, b model.Change) int { return cmp.Compare(a.Node, b.Node) })
	return p.OwnershipPlan, nil
}
