package policy_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

func TestReadsLagByWhatARunningStandbyHasReplayed(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*model.Report)
		want string
	}{
		"level":            {func(*model.Report) {}, "0s"},
		"replay is behind": {func(r *model.Report) { r.Readable = noon.Add(-20 * time.Second) }, "20s"},
		"stopped":          {func(r *model.Report) { r.Phase = model.PhaseStopped }, "<nil>"},
		"another history":  {func(r *model.Report) { r.Position.Timeline = 2 }, "<nil>"},
		"an old epoch":     {func(r *model.Report) { r.Epoch = 0 }, "<nil>"},
	} {
		v := scene(report("db2", func(r *model.Report) { r.Readable = noon }), report("db2", test.edit))
		if got := fmt.Sprint(v.ReadLag("db2")); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
