package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/runbooks"
)

// RunbookName names a runbook, built in or of the file.
type RunbookName string

// Runbooks are those of the file that a service uses in place of the built-in ones.
type Runbooks struct {
	Failover   RunbookName `json:"failover,omitempty"`
	Switchover RunbookName `json:"switchover,omitempty"`
}

// Runbook finds one of the file's runbooks, or a built-in one.
func (t Topology) Runbook(name RunbookName) (runbooks.Runbook, bool) {
	if book, ok := t.Runbooks[name]; ok {
		return book, true
	}
	return runbooks.Builtin(string(name))
}

// RunbookNames lists the built-in runbooks, and then the file's in order of name.
func (t Topology) RunbookNames() (names []RunbookName) {
	for _, book := range runbooks.Builtins() {
		names = append(names, RunbookName(book.Name))
	}
	return append(names, slices.Sorted(maps.Keys(t.Runbooks))...)
}

// FailoverRunbook names the runbook by which the service fails over.
func (s Service) FailoverRunbook() RunbookName {
	if s.Strategy == BackupRestore {
		return cmp.Or(s.Runbooks.Failover, RunbookName(runbooks.FailoverFromBackups().Name))
	}
	return cmp.Or(s.Runbooks.Failover, RunbookName(runbooks.Failover().Name))
}

// SwitchoverRunbook names the runbook by which the service switches over.
func (s Service) SwitchoverRunbook() RunbookName {
	return cmp.Or(s.Runbooks.Switchover, RunbookName(runbooks.Switchover().Name))
}

// Unfit says why a runbook cannot be the service's failover or switchover, or nothing.
func (s Service) Unfit(book runbooks.Runbook, switchover bool) string {
	switch {
	case switchover && s.Database != nil && !book.Has(runbooks.Drain):
		return "it has no drain step, by which a switchover loses nothing"
	case !switchover && (book.Has(runbooks.Drain) || book.Has(runbooks.Prepare)):
		return "it has a prepare or drain step, which needs a primary that runs"
	case !switchover && s.Strategy == BackupRestore && !book.Has(runbooks.Restore):
		return "it has no restore step, and the strategy is backup-restore"
	}
	for _, step := range Actions(book) {
		if step.Kind == runbooks.SQL && s.Managed != nil {
			return fmt.Sprintf("its step %s runs SQL, which needs an agent; use a command", step.ID)
		} else if step.Kind == runbooks.SQL && s.Database == nil {
			return fmt.Sprintf("its step %s runs SQL, and the service has no database", step.ID)
		}
		for _, region := range s.Regions() {
			if len(step.With.URLs) > 0 && step.With.URLs[string(region)] == "" {
				return fmt.Sprintf("its step %s has no URL for %s", step.ID, region)
			}
		}
	}
	return ""
}

// Actions lists a runbook's steps and their undos.
func Actions(book runbooks.Runbook) []runbooks.Step {
	steps := slices.Clone(book.Steps)
	for _, step := range book.Steps {
		if step.Undo != nil {
			undo := *step.Undo
			undo.ID = runbooks.UndoPrefix + step.ID
			steps = append(steps, undo)
		}
	}
	return steps
}

// FormatRunbook writes a runbook as it would stand under the key runbooks.
func FormatRunbook(book runbooks.Runbook) string {
	text := book.Name + ":\n  steps:\n"
	for _, step := range book.Steps {
		text += "    - " + formatStep(step) + "\n"
	}
	return text
}

var plainWord = newPattern(`^[A-Za-z][\w.-]*$`)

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
		{"message", with.Message}, {"method", with.Method}, {"url", with.URL}, {"body", with.Body}, {"token_file", with.TokenFile}, {"token_env", with.TokenEnv},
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
	add(step.Kind == runbooks.Wait, "for", formatDuration(with.Duration))
	add(step.Kind == runbooks.Approval && with.Duration > 0, "timeout", formatDuration(with.Duration))
	add(with.Approves, "on_timeout", "approve")
	add(step.Kind != runbooks.Wait && step.Kind != runbooks.Approval, "deadline", formatDuration(step.Deadline))
	add(step.Attempts > 0, "retries", strconv.Itoa(step.Attempts-1))
	add(step.OnFailure != "", "on_failure", string(step.OnFailure))
	add(step.Harmless, "harmless", "true")
	if step.Undo != nil {
		add(true, "undo", formatStep(*step.Undo))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
