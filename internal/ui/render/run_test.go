package render

import (
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

func TestProgressShowsEachChangeOnceInOrderOfTime(t *testing.T) {
	start := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	run := summary.Run{Started: start, Steps: []summary.Step{
		{ID: "fence", Status: "done", Started: start, Ended: start.Add(2 * time.Second), Duration: model.Duration(2 * time.Second)},
		{ID: "scale", Status: "running", Started: start, Attempts: 1},
		{ID: "dns", Status: "pending"},
	}}
	var progress Progress
	var got strings.Builder
	progress.Update(&got, run)
	progress.Update(&got, run)
	run.Steps[1].Attempts, run.Steps[1].Detail = 2, "hook said\n\ano"
	progress.Update(&got, run)
	const want = `   +0.00s  scale  running
   +2.00s  fence  done in 2s
   +0.00s  scale  running (attempt 2): hook said no
`
	if got.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &got, want)
	}
}
