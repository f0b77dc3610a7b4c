package render

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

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

// Screen gathers a view, and draws it over the one before.
type Screen struct {
	out  io.Writer
	view strings.Builder
	used bool
}

// NewScreen returns nil unless out is a terminal.
func NewScreen(out io.Writer) *Screen {
	if _, rows := terminalSize(out); rows == 0 {
		return nil
	}
	return &Screen{out: out}
}

func (s *Screen) Write(text []byte) (int, error) { return s.view.Write(text) }

var unpaint = strings.NewReplacer(red, "", green, "", yellow, "", plain, "")

// Draw shows what has been written since the last call, or as much as fits: a view that scrolled could not be drawn over.
func (s *Screen) Draw() error {
	columns, rows := terminalSize(s.out)
	lines := strings.Split(strings.TrimSuffix(s.view.String(), "\n"), "\n")
	s.view.Reset()
	frame := "\x1b[H"
	if !s.used {
		frame, s.used = "\x1b[2J"+frame, true
	}
	for i, line := range lines {
		// One row is for the cursor, and one for the note.
		if rows -= 1 + utf8.RuneCountInString(unpaint.Replace(line))/max(1, columns); rows < 2 {
			frame += fmt.Sprintf("(%d more lines)\x1b[K\n", len(lines)-i)
			break
		}
		frame += line + "\x1b[K\n"
	}
	_, err := io.WriteString(s.out, frame+"\x1b[J")
	return err
}
