package render

import (
	"cmp"
	"io"

	"github.com/failoverd/failoverd/internal/core/model"
)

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
