// Package generated lets a test hold a committed file to the code that it is made from.
package generated

import (
	"os"
	"strings"
	"testing"
)

// variable has the tests rewrite the files, when it is set. `make generate` sets it.
const variable = "FAILOVERD_GENERATE"

// File fails unless the file has the wanted content.
func File(t *testing.T, path, want string) {
	t.Helper()
	if os.Getenv(variable) != "" {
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
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	begin, end := "<!-- generated: "+name+" -->\n", "<!-- end -->\n"
	before, rest, begun := strings.Cut(string(page), begin)
	_, after, ended := strings.Cut(rest, end)
	if !begun || !ended {
		t.Fatalf("%s lacks the lines %q and %q", path, begin, end)
	}
	File(t, path, before+begin+want+end+after)
}
