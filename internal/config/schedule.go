package config

import (
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
)

func (f field) timeZone() string {
	return read(f, "UTC, or the name of a time zone such as America/Sao_Paulo", func(text string) (string, bool) {
		_, ok := model.LoadZone(text)
		return text, ok
	})
}

func (f field) schedule(zone string) model.Schedule {
	const expected = `a cron expression of five fields, such as "0 2 * * *", or off`
	text := read(f, expected, func(text string) (string, bool) {
		text = strings.Join(strings.Fields(text), " ")
		return text, text != "" && model.IsOneLine(text)
	})
	if text == "" || strings.EqualFold(text, "off") {
		return model.Schedule{}
	}
	if _, ok := model.ParsePeriod(text); !ok {
		if _, err := model.ParseCron(text); err != nil {
			f.expected("%s (%.120s)", expected, err)
		}
	}
	return model.Schedule{text, zone}
}
