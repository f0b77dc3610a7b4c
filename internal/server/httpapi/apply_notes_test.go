package httpapi

import (
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

func TestApplySaysWhenAnotherNodeNeedsTheBackupKey(t *testing.T) {
	testedOn := func(node model.MemberName) model.Topology {
		return model.Topology{Services: map[model.ServiceName]model.Service{
			"orders": {Backup: &model.Backup{Engine: model.EngineBuiltin, Verify: model.Verify{Node: node}}},
		}}
	}
	for node, want := range map[model.MemberName]string{
		"db2": "",
		"db3": "the restore tests of orders move to db3, which needs backup.key; run drctl init again, and copy that to its directory",
	} {
		notes := new(API).consequences(t.Context(), &state.State{Topology: testedOn("db2")}, testedOn(node))
		if got := strings.Join(notes, "\n"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
