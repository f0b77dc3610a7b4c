package pgsession

import (
	"maps"
	"slices"
	"strings"
)

// Keyword is one setting of a libpq connection string.
func Keyword(name, value string) string {
	return name + "='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'"
}

// Options gives the sessions of one of PostgreSQL's own programs the [Neutral] settings
// and any more. It is a value for the keyword "options", or for PGOPTIONS.
func Options(more map[string]string) string {
	settings := maps.Clone(Neutral)
	maps.Copy(settings, more)
	escape := strings.NewReplacer(`\`, `\\`, " ", `\ `).Replace
	var options []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		options = append(options, "-c "+name+"="+escape(settings[name]))
	}
	return strings.Join(options, " ")
}

// Program returns the keywords that make a connection string fit for one of PostgreSQL's own programs.
func Program(name string) string {
	// A copy that waits for its disk or its checkpoint is not a standby that has gone.
	return " " + Keyword("application_name", name) + " " + Keyword("options", Options(map[string]string{"wal_sender_timeout": "60s"}))
}
