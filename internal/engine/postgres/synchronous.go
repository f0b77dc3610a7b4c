package postgres

import (
	"cmp"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Awaiting is the value of synchronous_standby_names by which commits wait for a
// node. With none, they wait until there is one.
func Awaiting(node model.MemberName) string {
	return `"` + cmp.Or(string(node), "a standby to come") + `"`
}

// WaitingCommit returns a value of synchronous_commit if it has commits wait for
// a standby's disk, and otherwise one that does.
func WaitingCommit(value string) string {
	if slices.Contains([]string{"on", "true", "yes", "1", "remote_apply"}, strings.ToLower(strings.TrimSpace(value))) {
		return value
	}
	return "on"
}
