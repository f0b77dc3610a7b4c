package render

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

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
