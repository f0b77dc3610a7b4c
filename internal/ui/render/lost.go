package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/failoverd/failoverd/internal/api"
)

// Lost writes what failovers left behind, and the first of the transactions.
func Lost(w io.Writer, lost api.Lost, transactions []api.LostTransaction) {
	for _, unknown := range lost.Unknown {
		fmt.Fprintln(w, Clean(fmt.Sprintf("Nothing is known yet of what committed only on %s: %s", unknown.Node, unknown.Reason)))
	}
	switch {
	case len(lost.Losses) == 0 && lost.Complete:
		fmt.Fprintln(w, Clean(fmt.Sprintf("No node of %s has reported a lost transaction.", lost.Service)))
	case lost.Complete:
		fmt.Fprintln(w, Clean(fmt.Sprintf("Transactions that %s has lost: %d", lost.Service, lost.Count)))
	case len(lost.Losses) > 0:
		fmt.Fprintln(w, Clean(fmt.Sprintf("Transactions that %s is known to have lost: %d", lost.Service, lost.Count)))
	}
	for _, each := range lost.Losses {
		fmt.Fprintln(w)
		loss(w, each)
	}
	if len(transactions) == 0 {
		return
	}
	rows := [][]string{{"COMMITTED", "NODE", "XID", "CHANGES"}}
	for _, t := range transactions {
		rows = append(rows, []string{t.Committed.UTC().Format("2006-01-02 15:04:05.000 UTC"), string(t.Node), fmt.Sprint(t.XID), changes(t)})
	}
	fmt.Fprintln(w)
	if Table(w, "", rows); len(transactions) < lost.Count {
		fmt.Fprintln(w, Clean(fmt.Sprintf("and %d more; to list them: drctl lost %s --limit 0", lost.Count-len(transactions), lost.Service)))
	}
	fmt.Fprintln(w, Clean(fmt.Sprintf("to get the rows: drctl lost %s --rows", lost.Service)))
}

func loss(w io.Writer, loss api.Loss) {
	fmt.Fprintln(w, Clean(fmt.Sprintf("%s, after %s: %d", loss.Node, loss.Fork, loss.Transactions)))
	var facts [][]string
	fact := func(when bool, name, format string, args ...any) {
		if when {
			facts = append(facts, []string{name, fmt.Sprintf(format, args...)})
		}
	}
	fact(loss.Within != "" && loss.Transactions > 0, "counted", "with those of %s, which had them too", loss.Within)
	fact(loss.Unavailable != "", "no details", "%s", loss.Unavailable)
	fact(!loss.First.IsZero(), "committed", "%s to %s", Time(loss.First), Time(loss.Last))
	for _, table := range loss.Tables {
		fact(true, "table", "%s in %s: %s", table.Table, table.Database, operations(table))
	}
	for _, gap := range loss.Gaps {
		fact(true, "incomplete", "%s", gap)
	}
	fact(len(loss.Slots) > 0, "slots lost", "%s", strings.Join(loss.Slots, ", "))
	fact(loss.Transactions > 0, "saved WAL", "%s/wal on %s", loss.Dir, loss.Node)
	fact(loss.Rows > 0, "saved rows", "%d in %s/rows.jsonl", loss.Rows, loss.Dir)
	fact(loss.Kept != "", "old data", "%s", loss.Kept)
	Table(w, "  ", facts)
}

func changes(t api.LostTransaction) string {
	var parts []string
	for _, change := range t.Changes {
		parts = append(parts, change.Table+": "+operations(change))
	}
	if t.Schema {
		parts = append(parts, "changed the schema")
	}
	if t.Prepared {
		parts = append(parts, "was prepared")
	}
	return strings.Join(parts, "; ")
}

func operations(change api.LostChange) string {
	var parts []string
	if change.Created {
		parts = append(parts, "created, truncated or rewritten")
	}
	for i, count := range []int{change.Inserted, change.Updated, change.Deleted} {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", []string{"inserted", "updated", "deleted"}[i]))
		}
	}
	return strings.Join(parts, ", ")
}
