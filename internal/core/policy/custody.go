package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// tendCustody follows a database as it changes hands, and decides for one that failoverd does not run.
func (v View) tendCustody() (command state.Command, decided bool) {
	released := v.Custody.Released
	for _, node := range v.Custody.Pending {
		report, _ := v.Report(node)
		done := report.Phase == model.PhaseUnmanaged
		if !released {
			done = v.Writing && (report.Phase == model.PhasePrimary || report.Phase == model.PhaseStandby)
		}
		if _, kept := v.Spec.Nodes()[node]; done || !kept {
			return state.HandOver{Service: v.Name, Epoch: v.Epoch, Node: node, Released: released}, true
		}
	}
	return nil, released
}

// custodySummary is the state of such a service. The reason is empty for any other.
func (v View) custodySummary() (model.ServiceState, string) {
	waitingFor := func(node model.MemberName) string {
		if report, heard := v.Report(node); heard {
			return fmt.Sprintf("%s is %s: %s", node, report.Phase, report.Detail)
		}
		return fmt.Sprintf("waiting for the agent of %s", node)
	}
	switch pending := v.Custody.Pending; {
	case v.Custody.Released && slices.Contains(pending, v.Holder):
		return model.Degraded, "it is being released; " + waitingFor(v.Holder)
	case v.Custody.Released && len(pending) > 0:
		return model.Degraded, "it is being released; " + waitingFor(pending[0])
	case v.Custody.Released:
		return model.Paused, "it is released; to manage it again: drctl adopt " + string(v.Name)
	case slices.Contains(pending, v.Holder):
		return model.Starting, "it is being adopted; " + waitingFor(v.Holder)
	}
	for _, node := range v.Spec.NodeNames() {
		if v.Epoch == 0 && v.Reports[node].Phase == model.PhaseUnmanaged {
			return model.Starting, fmt.Sprintf("%s already holds a database; to see what taking it over would change: drctl adopt %s --dry-run", node, v.Name)
		}
	}
	return v.rebuildSummary()
}

// Surveys are those of the nodes that answered.
type Surveys map[model.MemberName]model.Survey

// custodyPlan collects what a change of hands does, and what is in its way.
type custodyPlan struct {
	model.CustodyPlan
	obstacles []string
}

func (v View) newCustodyPlan(surveys Surveys, ifAway string) *custodyPlan {
	p := &custodyPlan{CustodyPlan: model.CustodyPlan{Service: v.Name, Epoch: v.Epoch, Primary: v.Holder, SystemID: v.SystemID}}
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

func (p *custodyPlan) add(node model.MemberName, kind model.ChangeKind, format string, args ...any) {
	p.Changes = append(p.Changes, model.Change{Node: node, Kind: kind, What: fmt.Sprintf(format, args...)})
}

func (p *custodyPlan) refuse(format string, args ...any) {
	p.obstacles = append(p.obstacles, fmt.Sprintf(format, args...))
}

func (p *custodyPlan) result(verb string) (model.CustodyPlan, error) {
	if len(p.obstacles) > 0 {
		return model.CustodyPlan{}, model.Errorf(model.CodeRefused, "%s cannot be %s, and nothing was changed\n  %s", p.Service, verb, strings.Join(p.obstacles, "\n  "))
	}
	slices.SortStableFunc(p.Changes, func(a, b model.Change) int { return cmp.Compare(a.Node, b.Node) })
	return p.CustodyPlan, nil
}
