// Package generated lets a test hold a committed file to the code that it is made from.
package generated

import (
	"os"
	"strings"
	"testing"
)

// variable has the tests rewrite the files, when it is set. `make generate` sets it.
const variable = "FAILOVERD_GENERATE"

// Rewriting tells whether this run is to rewrite the files.
func Rewriting() bool { return os.Getenv(variable) != "" }

// File fails unless the file has the wanted content.
func File(t *testing.T, path, want string) {
	t.Helper()
	if Rewriting() {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil {
		t.Fatal(err)
	} else if string(got) != want {
		t.Errorf("%s is out of date; run: make generate", path)
	}
}

// Part is [File] for what stands between "<!-- generated: NAME -->" and "<!-- end -->" in a Markdown page.
func Part(t *testing.T, path, name, want string) {
	t.Helper()
	before, _, after := cut(t, path, name)
	File(t, path, before+want+after)
}

// ReadPart returns what [Part] would replace.
func ReadPart(t *testing.T, path, name string) string {
	t.Helper()
	_, part, _ := cut(t, path, name)
	return part
}

func cut(t *testing.T, path, name string) (before, part, after string) {
	t.Helper()
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	begin, end := "<!-- generated: "+name+" -->\n", "<!-- end -->\n"
	before, rest, begun := strings.Cut(string(page), begin)
	part, after, ended := strings.Cut(rest, end)
	if !begun || !ended {
		t.Fatalf("%s lacks the lines %q and %q", path, begin, end)
	}
	return before + begin, part, end + after
}
