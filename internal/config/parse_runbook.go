package config

import (
	"cmp"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/runbooks"
)

const (
	maxSteps   = 100
	maxMessage = 1000
	maxBody    = 16 << 10
	maxArgs    = 32
	// usualRetries is for steps that leave failoverd. Its own are tried until their deadline.
	usualRetries = 2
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
		put(&d.topology.Runbooks, model.RunbookName(p.key.node.text), d.runbook(p.key.node.text, p.value.object().required("steps")))
	}
}

func (d *decoder) runbook(name string, f field) runbooks.Runbook {
	book, items, problems := runbooks.Runbook{Name: name}, f.list(), len(f.report.problems)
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
	if len(f.report.problems) > problems || len(items) == 0 {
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

// action reads what a step does, and leaves the other keys to the caller.
func (d *decoder) action(f field) (runbooks.Step, object) {
	step := runbooks.Step{Kind: chosen[runbooks.Kind](f.optional("kind"))}
	var keys []string
	for _, key := range f.section().keys {
		// With no kind, only the kind is at fault.
		if key.name != "deadline" && key.name != "retries" && (step.Kind == "" || key.appliesTo(string(step.Kind))) {
			keys = append(keys, key.name)
		}
	}
	if step.Kind != runbooks.Wait && step.Kind != runbooks.Approval {
		keys = append(keys, "deadline", "retries")
	}
	o := f.objectOf(keys...)
	o.required("kind")
	step.Deadline = o.optional("deadline").durationOr(runbooks.Deadline(step.Kind)).Std()
	if retries := o.optional("retries"); retries.present() && retries.key.value != nil {
		step.Attempts = 1 + retries.count()
	} else if step.Kind.Traits().Checks {
		step.Attempts = 1 + usualRetries
	}
	step.With = d.parameters(o, step.Kind)
	return step, o
}

func (d *decoder) parameters(o object, kind runbooks.Kind) (with runbooks.Parameters) {
	switch kind {
	case runbooks.Approval:
		timeout, approves := decodeTimeout(o, "timeout")
		with.Message, with.Duration, with.Approves = o.optional("message").prose(maxMessage), timeout.Std(), approves
	case runbooks.Wait:
		with.Duration = o.required("for").duration().Std()
	case runbooks.HTTP:
		if url := o.required("url"); url.present() && url.node.kind == mapping {
			for region, each := range perRegion(d, url, field.url) {
				put(&with.URLs, string(region), each)
			}
		} else {
			with.URL = url.url()
		}
		with.Method = chosen[string](o.optional("method"))
		with.Body, with.Status = o.optional("body").prose(maxBody), o.optional("status").count()
		with.TokenFile, with.TokenEnv = decodeSecret(o, "token")
	case runbooks.SQL:
		with.SQL = read(o.required("sql"), "at most 16 KiB of SQL in UTF-8", parseSQL)
		with.Database = o.optional("database").databaseName()
	case runbooks.Command:
		with.Run, with.Args = o.required("run").hook(), decodeArgs(o.optional("args"))
	case runbooks.Notify:
		with.Message = o.required("message").prose(maxMessage)
		with.Channels = each(o.optional("to"), func(f field) string { return string(among(f, "notifications", d.topology.ChannelNames())) })
	case runbooks.Call:
		with.Service = string(d.serviceName(o.required("service")))
		with.Runbook = string(among(o.optional("runbook"), "runbooks", d.topology.RunbookNames()))
	default:
	}
	return with
}

func decodeArgs(f field) []string {
	args := each(f, func(f field) string {
		return read(f, "an argument on one line of UTF-8", func(text string) (string, bool) { return text, model.IsOneLine(text) })
	})
	if len(args) > maxArgs {
		f.errorf("has %d arguments; expected at most %d", len(args), maxArgs)
	}
	return args
}

// checks reads steps that only look. Each has one attempt unless it asks for more.
func (d *decoder) checks(f field) []runbooks.Step {
	names := claims{}
	steps := each(f, func(item field) runbooks.Step {
		step, o := d.action(item)
		step.ID = runbooks.StepID(o.required("name").name())
		names.take(string(step.ID), o.optional("name"), "each name once")
		o.refuse("a check", "retries")
		if step.Attempts = 1; step.Deadline > checkDeadline && !o.optional("deadline").present() {
			step.Deadline = checkDeadline
		} else if step.Deadline > checkDeadline {
			o.optional("deadline").expected("at most %s for a check", checkDeadline)
		}
		return step
	})
	if len(steps) > maxOwnChecks {
		f.errorf("has %d checks; expected at most %d", len(steps), maxOwnChecks)
	}
	return steps
}

const checkDeadline, maxOwnChecks = 20 * time.Second, 20

func (d *decoder) serviceRunbooks(f field, s model.Service) model.Runbooks {
	o := f.object()
	return model.Runbooks{Failover: d.runbookFor(o.optional("failover"), s, false), Switchover: d.runbookFor(o.optional("switchover"), s, true)}
}

func (d *decoder) runbookFor(f field, s model.Service, switchover bool) model.RunbookName {
	name := among(f, "runbooks", d.topology.RunbookNames())
	// With no steps it has an error of its own, and with no home there is no service yet.
	if book, _ := d.topology.Runbook(name); len(book.Steps) > 0 && s.Home != "" {
		if why := s.RunbookProblem(book, switchover); why != "" {
			f.errorf("is %s, but %s", f.node.describe(), why)
		}
	}
	return name
}
