package policy_test

import (
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// The primary's last renewal was made while it was stopped, with the stamp of that stop.
func TestLossBoundCoversAStartUnderTheLastLease(t *testing.T) {
	stopped := noon.Add(-4 * time.Second)
	v := scene(regionLost, votes(func(vote *model.Vote) { vote.Stamp = stopped }), report("db2", func(r *model.Report) { r.Stamp = stopped }))
	target, _ := v.Choose(state.Intent{})
	if bound := target.LossBound.Std(); bound != 5*time.Second {
		t.Errorf("the bound is %s, and the primary may have written for a lease after its last heartbeat", bound)
	}
}
