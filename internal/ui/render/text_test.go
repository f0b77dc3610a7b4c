package render

import (
	"strings"
	"testing"
)

func TestATablesColumnsGoOnPastAShortRow(t *testing.T) {
	var got strings.Builder
	Table(&got, "", [][]string{{"STEP", "ATTEMPTS", "DETAIL"}, {"fence"}, {"scale", "1", "done"}})
	if want := "STEP   ATTEMPTS  DETAIL\nfence\nscale  1         done\n"; got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}
