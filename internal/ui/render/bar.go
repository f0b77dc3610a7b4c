package render

import (
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/failoverd/failoverd/backup/restore"
)

const (
	barCells     = 20
	redrawEvery  = 100 * time.Millisecond
	newLineEvery = 5 * time.Second
	// An estimate from less than this would be mostly noise.
	estimateAfter = time.Second
)

// Bar shows how far each phase of a long task has come, in bytes or in checks.
type Bar struct {
	out io.Writer
	// columns is the terminal's width. If it is zero, out gets a plain line now and then.
	columns int

	phase        string
	began, shown time.Time
	drawn        bool
}

// NewBar returns a bar that is drawn in place on a terminal, and as plain lines elsewhere.
func NewBar(out io.Writer) *Bar {
	columns, _ := terminalSize(out)
	return &Bar{out: out, columns: columns}
}

// Update shows a phase's progress. A total of zero means that it is not known.
func (b *Bar) Update(phase string, done, total int64) {
	b.update(time.Now(), Clean(phase), done, total)
}

func (b *Bar) update(now time.Time, phase string, done, total int64) {
	interval := newLineEvery
	if b.columns > 0 {
		interval = redrawEvery
	}
	if phase != b.phase {
		b.phase, b.began = phase, now
	} else if now.Sub(b.shown) < interval {
		return
	}
	b.shown = now
	line := b.line(now.Sub(b.began), max(0, min(done, total)), total)
	if b.columns == 0 {
		fmt.Fprintln(b.out, line)
		return
	}
	// A line that wrapped could not be drawn over.
	fmt.Fprint(b.out, "\r\x1b[K", line[:min(len(line), b.columns-1)])
	b.drawn = true
}

// Close takes the bar off the terminal, so that something else can be written. Update brings it back.
func (b *Bar) Close() {
	if b.drawn {
		fmt.Fprint(b.out, "\r\x1b[K")
	}
	b.drawn = false
}

func (b *Bar) line(elapsed time.Duration, done, total int64) string {
	if total <= 0 {
		return "  " + b.phase
	}
	share, line := float64(done)/float64(total), fmt.Sprintf("  %-6s ", b.phase)
	if b.columns > 0 {
		line += fmt.Sprintf("[%-*s] ", barCells, strings.Repeat("#", int(share*barCells)))
	}
	if b.phase == string(restore.Checks) {
		return line + fmt.Sprintf("%d of %d", done, total)
	}
	line += fmt.Sprintf("%3d%% of %s", int(100*share), Bytes(total))
	if elapsed >= estimateAfter && done > 0 && done < total {
		rate := float64(done) / elapsed.Seconds()
		// The bound keeps a crawl from overflowing a Duration.
		left := time.Duration(min(math.Ceil(float64(total-done)/rate), 1e9)) * time.Second
		line += fmt.Sprintf(", %s/s, about %s left", Bytes(int64(rate)), left)
	}
	return line
}

// Bytes writes a size in the largest unit that fits.
func Bytes(n int64) string {
	size, unit := float64(n), ""
	for _, prefix := range "kMGTP" {
		if size < 999.95 {
			break
		}
		size, unit = size/1000, string(prefix)
	}
	if unit == "" {
		return fmt.Sprintf("%d B", n)
	}
	return fmt.Sprintf("%.1f %sB", size, unit)
}
