// Package formattest holds a release to the files that earlier ones have stored.
//
// They are in testdata/format1, by the package that reads them, and are never changed
// or made again: a new format gets a new directory beside that one.
package formattest

import (
	"bytes"
	"embed"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/must"
)

// Embedded, since some tests run as a user who cannot read the checkout.
//
//go:embed testdata/format1
var fixtures embed.FS

// Copy returns a directory with a package's fixtures, which only their owner can read.
func Copy(t *testing.T, reader string) (dir string) {
	t.Helper()
	files, err := fs.Sub(fixtures, "testdata/format1/"+reader)
	must.Do(t, err)
	dir = t.TempDir()
	must.Do(t, os.CopyFS(dir, files))
	must.Do(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		must.Do(t, err)
		return os.Chmod(path, 0o700)
	}))
	return dir
}

// Record checks that load gives all the content of a file from durable.Save, and
// would refuse it from a later release. It returns what was loaded.
func Record[T any](t *testing.T, file string, load func() (T, error)) T {
	t.Helper()
	text, err := os.ReadFile(file)
	must.Do(t, err)
	later := bytes.Replace(text, []byte(`"format": 1`), []byte(`"format": 99`), 1)
	must.Do(t, os.WriteFile(file, later, 0o600))
	if _, err := load(); err == nil || !strings.Contains(err.Error(), filepath.Base(file)+" has format 99") {
		t.Errorf("%s in a later format gives: %v", file, err)
	}
	must.Do(t, os.WriteFile(file, text, 0o600))
	loaded, err := load()
	must.Do(t, err)
	var stored struct{ Content json.RawMessage }
	must.Do(t, json.Unmarshal(text, &stored))
	Holds(t, loaded, stored.Content)
	return loaded
}

// Holds checks that a value has every key and value of some stored JSON. A renamed key would be dropped in silence.
func Holds[T any](t *testing.T, value T, stored []byte) {
	t.Helper()
	got, err := json.Marshal(value)
	must.Do(t, err)
	if !includes(got, bytes.TrimSpace(stored)) {
		t.Errorf("this release has\n%s\nwhere the fixture has\n%s", got, stored)
	}
}

// includes reports whether a JSON value is another, but for more keys in its objects.
func includes(whole, part json.RawMessage) bool {
	var wholeFields, partFields map[string]json.RawMessage
	var wholeItems, partItems []json.RawMessage
	switch {
	case json.Unmarshal(whole, &wholeFields) == nil && json.Unmarshal(part, &partFields) == nil:
		return !slices.ContainsFunc(slices.Collect(maps.Keys(partFields)), func(key string) bool { return !includes(wholeFields[key], partFields[key]) })
	case json.Unmarshal(whole, &wholeItems) == nil && json.Unmarshal(part, &partItems) == nil:
		return slices.EqualFunc(wholeItems, partItems, includes)
	}
	return bytes.Equal(whole, part)
}
