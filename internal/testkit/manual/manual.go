// Package manual reads the repository's Markdown for the tests that keep it true.
package manual

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/must"
)

// Pages returns the text of every Markdown file, by its path from the repository's root.
func Pages(t *testing.T) map[string]string {
	t.Helper()
	return read(t, func(name string) bool { return path.Ext(name) == ".md" })
}

// read returns the text of the repository's files that are wanted, by their paths from its root.
func read(t *testing.T, wanted func(name string) bool) map[string]string {
	t.Helper()
	root, texts := repository(t), map[string]string{}
	must.Do(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (strings.HasPrefix(name, ".") || name == "bin" || name == "dist"):
			return fs.SkipDir // These hold installed tools and builds.
		case entry.IsDir() || !wanted(name):
			return nil
		}
		text, err := fs.ReadFile(root, name)
		texts[name] = string(text)
		return err
	}))
	return texts
}

// repository is the module that holds the running test's package.
func repository(t *testing.T) fs.FS {
	t.Helper()
	dir, err := os.Getwd()
	must.Do(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return os.DirFS(dir)
		}
	}
	t.Fatal("no folder above the test has a go.mod")
	return nil
}
