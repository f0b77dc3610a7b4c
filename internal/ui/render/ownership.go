package render

import (
	"cmp"
	"fmt"
	"io"

	"github.com/failoverd/failoverd/internal/core/summary"
)

// OwnershipPlan writes what an adoption or a release changes, node by node.
func OwnershipPlan(w io.Writer, verb string, plan summary.OwnershipPlan) {
	fmt.Fprintln(w, Clean(fmt.Sprintf("%s %s: the database %s, with %s as its primary", verb, plan.Service, plan.SystemID, plan.Primary)))
	var rows [][]string
	for at, change := range plan.Changes {
		rows = append(rows, []string{string(change.Kind), change.What})
		if at+1 == len(plan.Changes) || plan.Changes[at+1].Node != change.Node {
			fmt.Fprintf(w, "%s:\n", Clean(cmp.Or(string(change.Node), "the database")))
			Table(w, "  ", rows)
			rows = nil
		}
	}
}
