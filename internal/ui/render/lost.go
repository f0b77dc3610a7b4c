package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

// Lost writes what failovers left behind, and the first of the transactions.
func Lost(w io.Writer, lost api.Lost, transactions []api.LostTransaction) {
	for _, unknown := range lost.Unknown {
		say(w, "Nothing is known yet of what committed only on %s: %s", unknown.Node, unknown.Reason)
	}
	switch {
	case len(lost.Losses) == 0 && lost.Complete:
		say(w, "No node of %s has reported a lost transaction.", lost.Service)
	case lost.Complete:
		say(w, "Transactions that %s has lost: %d", lost.Service, lost.Count)
	case len(lost.Losses) > 0:
		say(w, "Transactions that %s is known to have lost: %d", lost.Service, lost.Count)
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
		rows = append(rows, []string{moment(t.Committed), string(t.Node), fmt.Sprint(t.XID), changes(t)})
	}
	fmt.Fprintln(w)
	if Table(w, "", rows); len(transactions) < lost.Count {
		say(w, "and %d more; to list them: drctl lost %s --limit 0", lost.Count-len(transactions), lost.Service)
	}
	say(w, "to get the rows: drctl lost %s --rows", lost.Service)
}

func loss(w io.Writer, loss api.Loss) {
	say(w, "%s, after %s: %d", loss.Node, loss.Fork, loss.Transactions)
	var rows facts
	rows.add(loss.Within != "" && loss.Transactions > 0, "counted", "with those of %s, which had them too", loss.Within)
	rows.add(loss.Unavailable != "", "no details", "%s", loss.Unavailable)
	rows.add(!loss.First.IsZero(), "committed", "%s to %s", Time(loss.First), Time(loss.Last))
	for _, table := range loss.Tables {
		rows.add(true, "table", "%s in %s: %s", table.Table, table.Database, operations(table))
	}
	for _, gap := range loss.Gaps {
		rows.add(true, "incomplete", "%s", gap)
	}
	rows.add(len(loss.Slots) > 0, "slots lost", "%s", strings.Join(loss.Slots, ", "))
	rows.add(loss.Transactions > 0, "saved WAL", "%s/wal on %s", loss.Dir, loss.Node)
	rows.add(loss.Rows > 0, "saved rows", "%d in %s/rows.jsonl", loss.Rows, loss.Dir)
	rows.add(loss.Kept != "", "old data", "%s", loss.Kept)
	Table(w, "  ", rows)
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

// Kept writes a table of data directories that were set aside.
func Kept(w io.Writer, dirs []model.KeptDir) {
	rows := [][]string{{"KEPT DIRECTORY", "NODE", "SIZE", "HOLDS", "WHY"}}
	for _, dir := range dirs {
		rows = append(rows, []string{dir.Path, string(dir.Node), Bytes(dir.Bytes), dir.Holds(), KeptDetail(dir)})
	}
	section(w, rows)
}

// KeptDetail says why a directory is still there.
func KeptDetail(dir model.KeptDir) string {
	switch {
	case dir.Trouble != "":
		return "it cannot be removed: " + dir.Trouble
	case dir.Removing:
		return "it is being removed"
	}
	return cmp.Or(dir.Why, "-")
}
