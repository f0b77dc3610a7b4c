package render

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

const (
	red    = "\x1b[31m"
	green  = "\x1b[32m"
	yellow = "\x1b[33m"
	plain  = "\x1b[0m"
)

// colours are those of the words that say how something is. The word always stays, so colour is never the only sign.
var colours = map[string]string{
	"protected": green, "up": green, "ok": green, "succeeded": green, "passed": green, "met": green,
	"starting": yellow, "degraded": yellow, "failing-over": yellow, "paused": yellow, "warning": yellow,
	"waiting for approval": yellow, "rolled-back": yellow, "aborted": yellow,
	"blocked": red, "down": red, "unreachable": red, "no leader": red, "failed": red, "FAILED": red, "failure": red,
	"MISSED": red, "refused": red, "refuses": red, "error": red,
}

// terminalSize is zero unless w is a terminal that can be drawn on.
func terminalSize(w io.Writer) (columns, rows int) {
	if file, ok := w.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		columns, rows, _ = term.GetSize(int(file.Fd()))
	}
	return max(0, columns), max(0, rows)
}

func inColour(w io.Writer) bool {
	if screen, ok := w.(*Screen); ok {
		w = screen.out
	}
	file, ok := w.(*os.File)
	return ok && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(file.Fd()))
}

// Paint returns a word in its colour, if it has one and w is a terminal.
func Paint(w io.Writer, word string) string {
	if colour := colours[word]; colour != "" && inColour(w) {
		return colour + word + plain
	}
	return word
}

// paintCells colours a row that has been laid out already, so that the columns stay as they are.
func paintCells(w io.Writer, line string, cells []string) string {
	var painted strings.Builder
	for _, cell := range cells {
		if before, after, found := strings.Cut(line, Clean(cell)); found {
			painted.WriteString(before + Paint(w, Clean(cell)))
			line = after
		}
	}
	return painted.String() + line
}
