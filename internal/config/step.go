package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
	"github.com/failoverd/failoverd/runbooks"
)

// action reads what a step does, and leaves the other keys to the caller.
func (d *decoder) action(f field) (runbooks.Step, object) {
	step := runbooks.Step{Kind: chosen[runbooks.Kind](f.optional("kind"))}
	var keys []string
	for _, key := range f.section().Keys {
		// With no kind, only the kind is at fault.
		if key.Name != "deadline" && key.Name != "retries" && (step.Kind == "" || key.AppliesTo(string(step.Kind))) {
			keys = append(keys, key.Name)
		}
	}
	if step.Kind != runbooks.Wait && step.Kind != runbooks.Approval {
		keys = append(keys, "deadline", "retries")
	}
	o := f.objectOf(keys...)
	o.required("kind")
	step.Deadline = o.optional("deadline").durationOr(runbooks.Deadline(step.Kind)).Std()
	if retries := o.optional("retries"); retries.present() && retries.key.Form != nil {
		step.Attempts = 1 + retries.count()
	} else if step.Kind.Traits().Checks {
		step.Attempts = 1 + shape.CheckRetries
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
		if url := o.required("url"); url.present() && url.node.Kind == yamltree.Mapping {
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
		with.SQL = o.required("sql").lines("at most 16 KiB of SQL in UTF-8", maxSQL)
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
	args := each(f, func(f field) string { return f.satisfying("an argument on one line of UTF-8", model.IsOneLine) })
	if len(args) > maxArgs {
		f.errorf("has %d arguments; expected at most %d", len(args), maxArgs)
	}
	return args
}

func formatStep(step runbooks.Step) string {
	var parts []string
	add := func(when bool, key, value string) {
		if when {
			parts = append(parts, key+": "+value)
		}
	}
	with := step.With
	add(step.ID != "", "id", word(string(step.ID)))
	add(true, "kind", string(step.Kind))
	add(step.ID != "", "needs", words(step.Needs))
	for _, text := range [][2]string{
		{"message", with.Message}, {"method", with.Method}, {"url", with.URL}, {"body", with.Body}, {"token_file", with.TokenFile},
		{"token_env", with.TokenEnv},
		{"database", with.Database}, {"sql", with.SQL}, {"run", with.Run}, {"service", with.Service}, {"runbook", with.Runbook},
	} {
		add(text[1] != "", text[0], word(text[1]))
	}
	var urls []string
	for _, region := range slices.Sorted(maps.Keys(with.URLs)) {
		urls = append(urls, word(region)+": "+word(with.URLs[region]))
	}
	add(len(urls) > 0, "url", "{"+strings.Join(urls, ", ")+"}")
	add(with.Status != 0, "status", strconv.Itoa(with.Status))
	add(len(with.Args) > 0, "args", words(with.Args))
	add(len(with.Channels) > 0, "to", words(with.Channels))
	add(step.Kind == runbooks.Wait, "for", model.FormatDuration(with.Duration))
	add(step.Kind == runbooks.Approval && with.Duration > 0, "timeout", model.FormatDuration(with.Duration))
	add(with.Approves, "on_timeout", "approve")
	add(step.Kind != runbooks.Wait && step.Kind != runbooks.Approval, "deadline", model.FormatDuration(step.Deadline))
	add(step.Attempts > 0, "retries", strconv.Itoa(step.Attempts-1))
	add(step.OnFailure != "", "on_failure", string(step.OnFailure))
	add(step.Harmless, "harmless", "true")
	if step.Undo != nil {
		add(true, "undo", formatStep(*step.Undo))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

var plainWord = shape.NewPattern(`^[A-Za-z][\w.-]*$`)

// word quotes text unless YAML would read it as it is.
func word(text string) string {
	if plainWord().MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

func words[T ~string](items []T) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = word(string(item))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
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
