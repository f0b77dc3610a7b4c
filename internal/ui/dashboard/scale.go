package dashboard

import (
	"fmt"
	"time"
)

// percent is a place or a size in a drawing. Drawings have no fixed width, so that their text keeps its size on a phone.
type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

// scale lays times from zero along a drawing.
type scale struct{ to time.Duration }

func (s scale) at(d time.Duration) percent {
	return percent(min(100, max(0, 100*float64(d)/float64(max(1, s.to)))))
}

type stretch struct{ X, Width percent }

// stretch is never too thin to see.
func (s scale) stretch(start, length time.Duration) stretch {
	const thinnest = 0.6
	x := min(s.at(start), 100-thinnest)
	return stretch{x, max(thinnest, s.at(start+length)-x)}
}

type tick struct {
	At    percent
	Label string
}

// step is a round time of which the scale holds at most four.
func (s scale) step() time.Duration {
	const ms, day = time.Millisecond, 24 * time.Hour
	for _, step := range []time.Duration{
		10 * ms, 50 * ms, 100 * ms, 250 * ms, 500 * ms, time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second,
		20 * time.Second, 30 * time.Second,
		time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour,
		6 * time.Hour, 12 * time.Hour,
	} {
		if s.to <= 4*step {
			return step
		}
	}
	return (s.to).Truncate(4*day)/4 + day
}

func (s scale) ticks() (ticks []tick) {
	for d := time.Duration(0); d <= s.to; d += s.step() {
		ticks = append(ticks, tick{s.at(d), length(d)})
	}
	return ticks
}
