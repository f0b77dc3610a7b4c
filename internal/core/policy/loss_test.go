package policy

import (
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// The primary's last renewal was made while it was stopped, with the stamp of that stop.
func TestLossBoundCoversAStartUnderTheLastLease(t *testing.T) {
	stopped := noon.Add(-4 * time.Second)
	v := scene(regionLost, votes(func(vote *model.Vote) { vote.Stamp = stopped }), report("db2", func(r *model.Report) { r.Stamp = stopped }))
	if bound := v.lossBound("db2").Std(); bound != 5*time.Second {
		t.Errorf("the bound is %s, and the primary may have written for a lease after its last heartbeat", bound)
	}
}
