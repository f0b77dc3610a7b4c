package postgres

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/testkit/formattest"
)

func TestAFormat1MoveAsideIsFinishedWithItsLatch(t *testing.T) {
	live := Instance{DataDir: formattest.Copy(t, "postgres") + "/data"}
	kept, err := live.SetAside(time.Now())
	if err != nil || kept != live.DataDir+".kept-20261229-102740" {
		t.Fatalf("got %s, %v", kept, err)
	}
	if _, err := os.Stat(Instance{DataDir: kept}.Latch()); err != nil {
		t.Error(err)
	}
}

func TestAMoveAsideFromALaterReleaseIsLeftAlone(t *testing.T) {
	live := Instance{DataDir: formattest.Copy(t, "postgres") + "/data"}
	if err := os.WriteFile(live.Path(asideFile), []byte(`{"format":99}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := live.SetAside(time.Now()); err == nil || !strings.Contains(err.Error(), "has format 99") {
		t.Errorf("got %v", err)
	}
}
