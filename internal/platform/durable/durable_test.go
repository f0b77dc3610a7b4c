package durable

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestWriteReplacesTheFileInsteadOfChangingIt(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	must.Do(t, WriteFile(path, []byte("old and long"), 0o600))
	must.Do(t, os.Link(path, link))
	must.Do(t, WriteFile(path, []byte("new"), 0o640))
	for name, want := range map[string]string{path: "new", link: "old and long"} {
		if got, err := os.ReadFile(name); string(got) != want {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
	}
	info, err := os.Stat(path)
	must.Do(t, err)
	if info.Mode() != 0o640 {
		t.Errorf("the mode is %s", info.Mode())
	}
}

func TestFailedWriteLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "taken")
	must.Do(t, os.Mkdir(path, 0o700))
	if WriteFile(path, nil, 0o600) == nil {
		t.Error("a directory was replaced")
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the directory holds %v", entries)
	}
}

func TestRecordIsReadOnlyInItsOwnFormat(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record.json")
	if _, found, err := Load[int](path, 2); found || err != nil {
		t.Errorf("a missing file gives %t, %v", found, err)
	}
	must.Do(t, Save(path, 2, 42))
	if got, found, err := Load[int](path, 2); got != 42 || !found || err != nil {
		t.Errorf("got %d, %t, %v", got, found, err)
	}
	want := path + " has format 2 and this release reads format 1; run the release that wrote it, or a later one"
	if _, _, err := Load[string](path, 1); err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestDamagedRecordIsNotTakenForAMissingOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record.json")
	for _, content := range []string{"", `{"format":1,"con`, `{"format":1}`, `{"format":1,"content":"text"}`} {
		must.Do(t, os.WriteFile(path, []byte(content), 0o600))
		if _, _, err := Load[int](path, 1); err == nil || !strings.HasPrefix(err.Error(), path+" is damaged: ") {
			t.Errorf("%q: got %v", content, err)
		}
	}
}
