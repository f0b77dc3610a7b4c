package jobs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/api"
)

func TestCopyThatCouldNotTakeTheDatasPlaceIsRefused(t *testing.T) {
	// The mount point is only looked at.
	mounted, absent := "/proc", filepath.Join(t.TempDir(), "data")
	restored := absent + ".restored-2"
	if err := errors.Join(os.MkdirAll(filepath.Join(restored, "pg_tblspc", "16384"), 0o700), os.WriteFile(filepath.Join(restored, "PG_VERSION"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]string{mounted: "is a mount point", absent: "with tablespaces cannot be replaced"} {
		job := task{JobOrder: api.JobOrder{DataDir: dir, Timeline: 2, Key: []byte("no key")}}
		if _, err := job.restore(t.Context(), backup.Key{}, new(api.JobOutcome)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", dir, err, want)
		}
	}
}
