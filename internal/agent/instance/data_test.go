package instance

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
)

func TestRestoredCopyReplacesDataThatIsBehindALink(t *testing.T) {
	dir := t.TempDir()
	d := &Database{World: World{Log: slog.New(slog.DiscardHandler)}}
	d.DataDir = filepath.Join(dir, "link")
	err := os.Symlink(filepath.Join(dir, "data"), d.DataDir)
	for data, text := range map[string]string{filepath.Join(dir, "data"): "old", d.RestoredDir(2): "restored"} {
		err = errors.Join(err, os.Mkdir(data, 0o700), os.WriteFile(filepath.Join(data, "PG_VERSION"), []byte(text), 0o600))
	}
	if err := errors.Join(err, d.UseRestored(t.Context(), 2)); err != nil {
		t.Fatal(err)
	}
	for data, want := range map[string]string{d.DataDir: "restored", d.KeptDirs()[0]: "old"} {
		if got, err := os.ReadFile(filepath.Join(data, "PG_VERSION")); string(got) != want {
			t.Errorf("%s holds %q, want %q: %v", data, got, want, err)
		}
	}
}
