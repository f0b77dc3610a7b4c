package pgconf

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The files that failoverd writes in a data directory, and the line with which each begins.
const (
	SettingsFile = "failoverd.conf"
	HBAFile      = "failoverd_hba.conf"
	IdentFile    = "failoverd_ident.conf"
	Header       = "# Written by the failoverd agent, which undoes any change. Edit the topology file instead.\n"
)

// FormatParameters writes settings as lines of postgresql.conf.
func FormatParameters(values map[string]string) string {
	escape := strings.NewReplacer(`\`, `\\`, `'`, `''`, "\n", `\n`)
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(&text, "%s = '%s'\n", name, escape.Replace(values[name]))
	}
	return text.String()
}
