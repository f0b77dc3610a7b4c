package config

import (
	"cmp"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/runbooks"
)

// FormatRunbook writes a runbook as it would stand under the key runbooks.
func FormatRunbook(book runbooks.Runbook) string {
	text := book.Name + ":\n  steps:\n"
	for _, step := range book.Steps {
		text += "    - " + formatStep(step) + "\n"
	}
	return text
}

const (
	maxSteps   = 100
	maxMessage = 1000
	maxBody    = 16 << 10
	maxArgs    = 32
)

// reservedRunbooks are the names of the runs that are not moves.
var reservedRunbooks = []model.RunbookName{"replace", "restart", "evacuation", "drill"}

func (d *decoder) runbooks(f field) {
	pairs := f.pairs()
	taken := append(d.topology.RunbookNames(), reservedRunbooks...)
	// A step may name a runbook that comes later.
	for _, p := range pairs {
		if name := model.RunbookName(p.key.name()); slices.Contains(taken, name) {
			p.key.expected("another name, since that is of a built-in runbook")
		} else {
			put(&d.topology.Runbooks, name, runbooks.Runbook{})
		}
	}
	for _, p := range pairs {
		put(&d.topology.Runbooks, model.RunbookName(p.key.node.Text), d.runbook(p.key.node.Text, p.value.object().required("steps")))
	}
}

func (d *decoder) runbook(name string, f field) runbooks.Runbook {
	book, items, problems := runbooks.Runbook{Name: name}, f.list(), len(f.report.Problems)
	if f.empty() || len(items) > maxSteps {
		f.errorf("has %d steps; expected 1 to %d", len(items), maxSteps)
		return book
	}
	for i, item := range items {
		step, o := d.action(item)
		step.ID = runbooks.StepID(cmp.Or(o.optional("id").name(), string(step.Kind)))
		if needs := o.optional("needs"); needs.present() {
			step.Needs = each(needs, func(f field) runbooks.StepID { return runbooks.StepID(f.name()) })
		} else if i > 0 {
			step.Needs = []runbooks.StepID{book.Steps[i-1].ID}
		}
		if then := chosen[runbooks.OnFailure](o.optional("on_failure")); then != runbooks.Stop {
			step.OnFailure = then
		}
		step.Harmless = o.optional("harmless").flag()
		if undo := o.optional("undo"); undo.present() {
			action, _ := d.action(undo)
			step.Undo = &action
		}
		book.Steps = append(book.Steps, step)
	}
	if len(f.report.Problems) > problems || len(items) == 0 {
		return runbooks.Runbook{Name: name}
	}
	for _, problem := range slices.Concat(book.Problems(), book.Misordered(), book.Unapproved()) {
		items[problem.Index].errorf("(%s) %s", book.Steps[problem.Index].ID, problem.Text)
	}
	for _, kind := range []runbooks.Kind{runbooks.Promote, runbooks.DNS} {
		if !book.Has(kind) {
			f.errorf("has no %s step; expected one, since a runbook moves a service", kind)
		}
	}
	return book
}

func (d *decoder) serviceRunbooks(f field, s model.Service) model.Runbooks {
	o := f.object()
	return model.Runbooks{
		Failover: d.runbookFor(o.optional("failover"), s, false), Switchover: d.runbookFor(o.optional("switchover"), s, true),
	}
}

func (d *decoder) runbookFor(f field, s model.Service, switchover bool) model.RunbookName {
	name := among(f, "runbooks", d.topology.RunbookNames())
	// With no steps it has an error of its own, and with no home there is no service yet.
	if book, _ := d.topology.Runbook(name); len(book.Steps) > 0 && s.Home != "" {
		if why := s.RunbookProblem(book, switchover); why != "" {
			f.errorf("is %s, but %s", f.node.Describe(), why)
		}
	}
	return name
}
