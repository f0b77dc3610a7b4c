//go:build linux

package guard

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/formattest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// A guard outlives upgrades, so its messages last as a stored format does.
func TestVersion1MessagesStillMeanTheSame(t *testing.T) {
	f := newFixture(t)
	f.run(obedient, standby)
	exchanges, err := os.ReadFile(formattest.Copy(t, "guard") + "/exchanges.jsonl")
	must.Do(t, err)
	for line := range bytes.Lines(exchanges) {
		var stored struct{ Request, Reply json.RawMessage }
		must.Do(t, json.Unmarshal(line, &stored))
		asked, err := receive[request](bytes.NewReader(stored.Request))
		must.Do(t, err)
		formattest.Holds(t, asked, stored.Request)
		answer, err := f.exchange(f.ctx, asked)
		must.Do(t, err)
		answer.Status.GuardPID, answer.Status.PostmasterPID = 701, 702
		formattest.Holds(t, answer, stored.Reply)
	}
}

func TestFormat1LockStillNamesItsDataDirectory(t *testing.T) {
	if dataDir, err := lockedDataDir(formattest.Copy(t, "guard")); dataDir != "/srv/db1" {
		t.Errorf("got %q, %v", dataDir, err)
	}
}
