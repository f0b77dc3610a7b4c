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

// These lines divide an access file that failoverd writes.
const (
	TroubleMark = "# The last good rules follow, because of "
	UsersMark   = "# The rules for users follow.\n"
	OwnersMark  = "# The owner's lines follow.\n"
)

// OwnersLines returns the owner's part of an access file. A restore leaves
// failoverd's whole file in the place of the owner's.
func OwnersLines(text string) string {
	if _, own, found := strings.Cut(text, OwnersMark); found && strings.HasPrefix(text, Header) {
		return own
	}
	return text
}
