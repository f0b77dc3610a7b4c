package datadir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWalkLeavesOutWhatRecoveryMakesAnew(t *testing.T) {
	l := Layout{DataDir: t.TempDir(), VersionDir: "PG_15_1"}
	want := []string{"PG_VERSION", "base/5/1", "base/5/1.1", "base/5/1_vm", "base/5/2_init", "pg_tblspc/9/PG_15_1/5/3", "postgresql.auto.conf"}
	for _, name := range append([]string{
		"base/5/2", "base/5/2.1", "base/5/2_fsm", "base/5/t3_4", "base/5/pg_internal.init", "base/pgsql_tmp/1", "pg_tblspc/9/PG_14_1/5/3",
		"pg_wal/1", "pg_replslot/a/state", "postmaster.pid", "standby.signal", "failoverd.conf", ControlFile,
	}, want...) {
		write(t, l.DataDir, map[string]string{name: ""})
	}
	if err := os.Symlink("..", filepath.Join(l.DataDir, "base", "loop")); err != nil {
		t.Fatal(err)
	}
	var got []string
	err := l.Walk(func(entry Entry) error {
		if !entry.Dir {
			got = append(got, entry.Name)
		}
		return nil
	})
	if slices.Sort(got); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestConfigurationLeadsNowhereOutsideTheCopy(t *testing.T) {
	dir := t.TempDir()
	l := Layout{DataDir: filepath.Join(dir, "data"), ConfigFile: filepath.Join(dir, "data", mainConfig)}
	write(t, dir, map[string]string{
		"data/postgresql.conf": "include 'local.conf'\ninclude 'failoverd.conf'\ninclude = '../it''s.conf' # outside\n",
		"it's.conf":            "Data_Directory='/srv'\nwork_mem = 7MB",
	})
	const want = "include 'local.conf'\n# include 'failoverd.conf'\n# include = '../it''s.conf' # outside\n# Data_Directory='/srv'\n" +
		"work_mem = 7MB\n"
	if files, err := l.Configuration(); err != nil || string(files[mainConfig]) != want {
		t.Errorf("got %q (%v), want %q", files[mainConfig], err, want)
	}

	write(t, dir, map[string]string{"it's.conf": "include 'it''s.conf'"})
	if _, err := l.Configuration(); err == nil || !strings.Contains(err.Error(), "includes itself") {
		t.Errorf("a loop gave %v", err)
	}
}
