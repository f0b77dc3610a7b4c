// Package pgbin finds and runs PostgreSQL's programs, and reads why they failed.
package pgbin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// BinDirVariable names a directory of PostgreSQL's programs, for hosts whose
// topology gives no bin_dir.
const BinDirVariable = "FAILOVERD_PG_BIN"

var neededPrograms = []string{"postgres", "initdb", "pg_basebackup", "pg_controldata", "pg_waldump"}

// FindBinDir returns the directory of PostgreSQL's server programs: the
// configured one, else the one in the environment, else the one on PATH, else
// the newest in Debian's or Red Hat's places.
func FindBinDir(configured string) (string, error) {
	if dir := cmp.Or(configured, os.Getenv(BinDirVariable)); dir != "" {
		return dir, checkBinDir(dir)
	}
	if program, err := exec.LookPath("postgres"); err == nil {
		if program, err = filepath.EvalSymlinks(program); err == nil && checkBinDir(filepath.Dir(program)) == nil {
			return filepath.Dir(program), nil
		}
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	redHat, _ := filepath.Glob("/usr/pgsql-*/bin")
	dirs := slices.Concat(debian, redHat)
	version := func(dir string) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(filepath.Dir(dir)), "pgsql-"))
		return n
	}
	slices.SortFunc(dirs, func(a, b string) int { return version(b) - version(a) })
	for _, dir := range dirs {
		if checkBinDir(dir) == nil {
			return dir, nil
		}
	}
	return "", errors.New("cannot find PostgreSQL's server programs (postgres, initdb) on PATH or in /usr/lib/postgresql; " +
		"install them with `sudo apt-get install postgresql`, or name their directory in bin_dir or " + BinDirVariable)
}

func checkBinDir(dir string) error {
	for _, name := range neededPrograms {
		if _, err := exec.LookPath(filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("the PostgreSQL program %s is missing or cannot be run; check bin_dir", filepath.Join(dir, name))
		}
	}
	return nil
}

// Environment is the process's own without the PG variables, which would
// redirect PostgreSQL's programs.
func Environment() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "PG") && !strings.HasPrefix(entry, "PGBACKREST") && !strings.HasPrefix(entry, "PG_OOM_ADJUST_")
	})
}

// Command prepares one of PostgreSQL's programs, with its messages in English
// so that they can be read back.
func Command(ctx context.Context, binDir, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(binDir, name), args...)
	cmd.Env = append(slices.DeleteFunc(Environment(), func(entry string) bool {
		return strings.HasPrefix(entry, "LC_ALL=") || strings.HasPrefix(entry, "LANGUAGE=")
	}), "LC_MESSAGES=C")
	cmd.Dir = "/"
	cmd.WaitDelay = time.Second
	endWithParent(cmd)
	return cmd
}

// Run runs one of PostgreSQL's programs. Its error ends with what the program said.
func Run(ctx context.Context, binDir, name string, args ...string) (string, error) {
	output, err := Command(ctx, binDir, name, args...).CombinedOutput()
	if err != nil {
		said := strings.Join(strings.Fields(string(output)), " ")
		return string(output), fmt.Errorf("%s: %w: %s", name, err, said[max(0, len(said)-500):])
	}
	return string(output), nil
}
