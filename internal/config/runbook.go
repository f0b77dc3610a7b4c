package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"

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
