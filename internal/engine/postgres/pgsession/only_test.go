package pgsession

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestNoOtherPackageOpensASession(t *testing.T) {
	opens := regexp.MustCompile(`\b(pgx|pgconn)\.Connect(Config|WithOptions)?\(|\bpgxpool\.|\bsql\.Open`)
	// The last two stand for the owner's clients.
	allowed := []string{"internal/engine/postgres/pgsession", "internal/testkit/pgtest", "internal/lab/tickets"}
	source := os.DirFS("../../../..")
	err := fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (slices.Contains(allowed, path) || path != "." && strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(source, path)
		if call := opens.Find(text); call != nil {
			t.Errorf("%s has %s, which the owner's settings can break; use pgsession.Open", path, call)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
