package dashboard

import (
	"cmp"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// tone is a shape and a colour. The later of two is the more urgent.
type tone int

const (
	good tone = iota
	idle
	halted
	caution
	busy
	stop
	bad
)

// String is the tone's class in the stylesheet.
func (t tone) String() string {
	return [...]string{"good", "idle", "halted", "caution", "busy", "stop", "bad"}[t]
}

// mark shows a state by word, shape and colour at once.
type mark struct {
	Tone tone
	Word string
}

// tones has the words of services, probes, runs, steps, jobs and findings. Any other is idle.
var tones = map[string]tone{
	string(model.Protected): good, string(detector.Up): good, string(model.RunSucceeded): good, "done": good, string(summary.LevelOK): good,
	string(model.Paused):   halted,
	string(model.Degraded): caution, string(model.RunRolledBack): caution, string(model.RunAborted): caution,
	string(summary.LevelWarning): caution,
	string(model.FailingOver):    busy, string(model.RunRunning): busy,
	string(model.Blocked): stop,
	string(model.Down):    bad, string(model.RunFailed): bad, string(summary.LevelFailure): bad, "unreachable": bad,
}

func markOf[Word ~string](word Word) mark {
	t, known := tones[string(word)]
	if !known {
		t = idle
	}
	return mark{t, strings.ReplaceAll(string(word), "-", " ")}
}

func runMark(run summary.Run) mark {
	if run.Waiting {
		return mark{stop, "awaits approval"}
	}
	return markOf(run.Status)
}

// length writes a time with about as many digits as a glance takes in.
func length(d time.Duration) string {
	pair := func(large, small time.Duration, largeUnit, smallUnit string) string {
		d = d.Round(small)
		return strings.TrimSuffix(fmt.Sprintf("%d\u00a0%s %d\u00a0%s", d/large, largeUnit, d%large/small, smallUnit), " 0\u00a0"+smallUnit)
	}
	switch {
	case d <= 0:
		return "0\u00a0s"
	case d.Round(time.Millisecond) < time.Second:
		return fmt.Sprintf("%d\u00a0ms", max(1, d.Round(time.Millisecond).Milliseconds()))
	case d < time.Minute:
		return fmt.Sprintf("%.3g\u00a0s", d.Round(100*time.Millisecond).Seconds())
	case d < time.Hour:
		return pair(time.Minute, time.Second, "min", "s")
	case d < 48*time.Hour:
		return pair(time.Hour, time.Minute, "h", "min")
	}
	return pair(24*time.Hour, time.Hour, "days", "h")
}

// some names the first few.
func some[Name ~string](names []Name) string {
	const few = 3
	if len(names) > few+1 {
		return fmt.Sprintf("%s and %d more", state.List(names[:few]), len(names)-few)
	}
	return state.List(names)
}

func runName(run summary.Run) string {
	if run.Drill != nil {
		return "drill " + string(run.Drill.Name)
	}
	return cmp.Or(run.Runbook, "run")
}

func functions(root string, shell Shell) template.FuncMap {
	return template.FuncMap{
		"root":    func() string { return root },
		"paste":   shell.paste,
		"mark":    func(word any) mark { return markOf(fmt.Sprint(word)) },
		"runMark": runMark, "entryMark": entryMark, "runName": runName, "commandf": commandf, "count": render.Count,
		"time": render.Time, "place": render.Place, "bytes": render.Bytes, "keptDetail": render.KeptDetail, "note": render.Note,
		"length": func(d model.Duration) string { return length(d.Std()) },
		"age":    func(d time.Duration) string { return length(d.Truncate(time.Second)) },
	}
}
