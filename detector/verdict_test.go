package detector

import (
	"errors"
	"testing"
	"time"
)

var (
	start      = time.Unix(1000, 0)
	errRefused = errors.New("refused")
)

func TestHistoryVotes(t *testing.T) {
	// One letter is one call, and they begin 100 ms apart: . passes, s is slow, x fails, o is overloaded.
	for name, c := range map[string]struct {
		calls string
		want  Health
	}{
		"no call yet":             {"", Unknown},
		"early failures":          {"xxx", Unknown},
		"never answered":          {"xxxxxxxxxxxxxxx", Down},
		"just within patience":    {".xxxxxxxx", Up},
		"silent for its patience": {".xxxxxxxxx", Down},
		"nine of twenty bad":      {"...x.x.x.x.x.s.s.s.s", Up},
		"ten of twenty bad":       {".x.x.x.x.x.s.s.s.s.s", Degraded},
		"bad calls age out":       {"ssssssssss...........", Up},
		"overload is not death":   {"oooooooooooooooooooo", Degraded},
		"an outage that is over":  {".xxxxxxxxxxxxxxx.", Up},
	} {
		history, now := NewHistory(start, time.Second, 50*time.Millisecond), start
		for _, call := range c.calls {
			took := map[rune]time.Duration{'s': 51 * time.Millisecond}[call]
			history.Record(now, now.Add(took), map[rune]error{'x': errRefused, 'o': ErrOverloaded}[call])
			now = now.Add(100 * time.Millisecond)
		}
		if got := history.Vote(now); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestLateResultsOfOldCallsChangeNothing(t *testing.T) {
	history, now := NewHistory(start, time.Second, time.Second), start.Add(time.Minute)
	history.Record(now, now, nil)
	history.Record(start, now, nil)
	for range window {
		history.Record(start, now, errRefused)
	}
	if got := history.Vote(now); got != Up {
		t.Errorf("the vote is %s", got)
	}
}

func TestBadNewsNeedsAMajorityWithAnOutsider(t *testing.T) {
	for name, c := range map[string]struct {
		votes   []Vote
		servers int
		want    Health
	}{
		"no votes":          {nil, 3, Unknown},
		"two of three":      {[]Vote{{Down, true}, {Down, false}, {Up, true}}, 3, Down},
		"missing votes":     {[]Vote{{Down, true}, {Down, true}}, 5, Unknown},
		"half":              {[]Vote{{Down, true}, {Down, true}}, 4, Unknown},
		"insiders only":     {[]Vote{{Down, false}, {Down, false}, {Up, true}}, 3, Unknown},
		"down and degraded": {[]Vote{{Down, true}, {Degraded, true}, {Up, true}}, 3, Degraded},
		"one dissenter":     {[]Vote{{Down, true}, {Up, false}, {Up, false}}, 3, Up},
	} {
		if got := Verdict(c.votes, c.servers); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}
