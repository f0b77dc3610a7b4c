package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestCopyCanBeRepeatedAndLeavesNoHalfFile(t *testing.T) {
	from, to := t.TempDir(), filepath.Join(t.TempDir(), "copy")
	must.Do(t, os.CopyFS(from, fstest.MapFS{"small": {Data: []byte("1")}, "dir/large": {Data: []byte("1234")}}))
	must.Do(t, os.Symlink("nowhere", from+"/link"), os.Chmod(from+"/small", 0o660))
	copier := Copier{Link: func(size int64) bool { return size > 1 }}
	must.Do(t, copier.Copy(t.Context(), from, to), copier.Copy(t.Context(), from, to))
	for name, linked := range map[string]bool{"small": false, "dir/large": true, "link": false} {
		original, copied := must.Get(os.Lstat(from+"/"+name)), must.Get(os.Lstat(to+"/"+name))
		if os.SameFile(original, copied) != linked || copied.Mode() != original.Mode() || copied.Size() != original.Size() {
			t.Errorf("%s has become %+v", name, copied)
		}
	}

	full := errors.New("full")
	must.Do(t, os.WriteFile(from+"/small", []byte("22"), 0o600))
	err := Copier{Admit: func(string, int64) error { return full }}.Copy(t.Context(), from+"/small", to+"/small")
	if left := string(must.Get(os.ReadFile(to + "/small"))); !errors.Is(err, full) || left != "1" {
		t.Errorf("a refused copy gives %v and leaves %q", err, left)
	}
	if entries, inner := must.Get(os.ReadDir(to)), must.Get(os.ReadDir(to+"/dir")); len(entries) != 3 || len(inner) != 1 {
		t.Errorf("the copy holds %v and %v", entries, inner)
	}
}
