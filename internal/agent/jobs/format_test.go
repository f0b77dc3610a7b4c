package jobs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/testkit/formattest"
)

func TestFormat1ListOfScratchDirectoriesStillOpens(t *testing.T) {
	r := &Runner{Dir: nodedir.Dir{Path: formattest.Copy(t, "jobs")}}
	formattest.Record(t, r.Dir.StateDir()+"/scratch.json", r.scratchDirs)
}

func TestFormat1MarkerOfARestoredCopyStillOpens(t *testing.T) {
	dir := formattest.Copy(t, "jobs")
	if reached, err := reachedBy(dir); err != nil || reached.Format(time.DateOnly) != "2026-12-29" {
		t.Errorf("got %s, %v", reached, err)
	}
	if err := os.WriteFile(filepath.Join(dir, restore.MarkerFile), []byte(`{"version":99}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := reachedBy(dir); err == nil || !strings.Contains(err.Error(), "has format 99") {
		t.Errorf("a later format gives %v", err)
	}
}
