package pgtest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
)

// postgres18Variable carries a path past the change of user and directory.
const postgres18Variable = "PGTEST_POSTGRES_18"

// RunAsOwner is the TestMain of a package under internal whose own code runs
// PostgreSQL's programs, which refuse root.
func RunAsOwner(m *testing.M) {
	_ = os.Setenv(postgres18Variable, installed18())
	if os.Geteuid() != 0 {
		m.Run()
		return
	}
	args := slices.DeleteFunc(os.Args[1:], func(arg string) bool { return strings.HasPrefix(arg, "-test.testlogfile") })
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = "/", os.Stdout, os.Stderr, append(os.Environ(), "HOME=/nonexistent")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// installed18 is where make puts the programs of PostgreSQL 18.
func installed18() string {
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return cmp.Or(os.Getenv(postgres18Variable), filepath.Join(dir, ".tools/postgres18/bin"))
		}
	}
	return os.Getenv(postgres18Variable)
}

// Programs18 returns the directory of the programs of PostgreSQL 18.
func Programs18(t *testing.T) string {
	t.Helper()
	dir, err := pgbin.FindBinDir(installed18())
	if err != nil {
		Missing(t, fmt.Errorf("make tools installs PostgreSQL 18: %w", err))
	}
	return dir
}

// Use18 has a test use the programs of PostgreSQL 18.
func Use18(t *testing.T) {
	t.Helper()
	t.Setenv(pgbin.BinDirVariable, Programs18(t))
}
