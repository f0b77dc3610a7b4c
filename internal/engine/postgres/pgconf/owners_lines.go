package pgconf

import "strings"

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
