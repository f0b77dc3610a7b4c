package pgtest

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

//go:embed testdata/own_wal.c
var ownWAL string

// WALLibrary builds an extension with WAL records of its own, which no server can
// replay unless it is preloaded. It returns the library's path, and the statement
// that makes the function public.write_own_record().
func WALLibrary(t testing.TB, binDir string) (path, createFunction string) {
	t.Helper()
	compiler, err := exec.LookPath("cc")
	if err != nil {
		Missing(t, err)
	}
	said, err := pgbin.Run(t.Context(), binDir, "postgres", "--version")
	must.Do(t, err)
	var major int
	_, err = fmt.Sscanf(said, "postgres (PostgreSQL) %d", &major)
	must.Do(t, err)
	path = filepath.Join(TempDir(t), "own_wal.so")
	build := exec.Command(compiler, "-shared", "-fPIC", fmt.Sprint("-DMAJOR=", major), "-o", path, "-x", "c", "-")
	build.Stdin = strings.NewReader(ownWAL)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building a library: %v\n%s", err, output)
	}
	must.Do(t, os.Chmod(path, 0o755))
	return path, fmt.Sprintf("create function public.write_own_record() returns pg_lsn language c as '%s'", path)
}
