package nodedir

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func backedUp() model.Topology {
	return must.Get(config.Parse("example", must.Get(os.ReadFile("../../../examples/backups.yaml"))))
}

// wantReaders checks who has the private key, and that every agent has the same public one.
func wantReaders(t *testing.T, out string, want ...string) string {
	t.Helper()
	var readers []string
	for _, path := range filesNamed(out, backupKeyFile) {
		must.Do(t, checkPrivate(path))
		readers = append(readers, filepath.Base(filepath.Dir(path)))
	}
	if !slices.Equal(readers, want) {
		t.Errorf("%v have the private key, want %v", readers, want)
	}
	public := must.Get(adminDir(out).BackupKey()).String()
	for _, name := range []string{"db1", "db2", "tester"} {
		dir := must.Get(Open(filepath.Join(out, name)))
		if key := must.Get(dir.BackupKey()); key.String() != public || key.CanRead() != slices.Contains(want, name) ||
			dir.Standalone != (name == "tester") {
			t.Errorf("%s has the key %s, can read: %t, standalone: %t", name, key, key.CanRead(), dir.Standalone)
		}
	}
	return public
}

func TestThePrivateBackupKeyFollowsTheRestoreTests(t *testing.T) {
	topology := backedUp()
	out := initialised(t, topology)
	before := wantReaders(t, out, "admin", "tester")

	topology.Services["orders"].Backup.Verify.Node = "db2"
	for _, entry := range must.Get(Init(topology, out, Options{})).Dirs {
		if (entry.Change == Updated) != (entry.Name == "db2" || entry.Name == "tester") {
			t.Errorf("%s was %s", entry.Name, entry.Change)
		}
	}
	if after := wantReaders(t, out, "admin", "db2"); after != before {
		t.Errorf("the key changed from %s to %s", before, after)
	}
}

func TestDirectoriesWithNoBackupKeyGetOne(t *testing.T) {
	out := initialised(t, backedUp())
	for _, path := range append(filesNamed(out, backupKeyFile), filesNamed(out, backupPublicFile)...) {
		must.Do(t, os.Remove(path))
	}
	_, err := must.Get(Open(filepath.Join(out, "db1"))).BackupKey()
	must.Fail(t, err, "run drctl init again")
	must.Get(Init(backedUp(), out, Options{}))
	wantReaders(t, out, "admin", "tester")
}

func TestABackupKeyIsNeverReplaced(t *testing.T) {
	for want, spoil := range map[string]func(admin, tester string) error{
		"tester/backup.key is a copy of it": func(admin, _ string) error { return os.Remove(admin) },
		"admin/backup.pub shows that it existed": func(admin, tester string) error {
			must.Do(t, os.Remove(tester))
			return os.Remove(admin)
		},
		"put back the copy that you kept": func(admin, _ string) error { return os.Truncate(admin, 0) },
		"tester/backup.key has the key": func(admin, _ string) error {
			return os.WriteFile(admin, must.Get(seal.GenerateKey()).File(), 0o600)
		},
	} {
		out := initialised(t, backedUp())
		must.Do(t, spoil(adminDir(out).BackupKeyFile(), filepath.Join(out, "tester", backupKeyFile)))
		before := contents(t, out)
		_, err := Init(backedUp(), out, Options{})
		must.Fail(t, err, want)
		if !maps.Equal(before, contents(t, out)) {
			t.Errorf("%s: files changed", want)
		}
	}
}

func TestANewClusterTakesTheKeyOfALostOne(t *testing.T) {
	out, key := filepath.Join(t.TempDir(), "nodes"), must.Get(seal.GenerateKey())
	for range 2 {
		must.Get(Init(backedUp(), out, Options{BackupKey: key}))
	}
	_, err := Init(backedUp(), out, Options{BackupKey: must.Get(seal.GenerateKey())})
	must.Fail(t, err, "a cluster keeps its key")
	if got := wantReaders(t, out, "admin", "tester"); got != key.String() {
		t.Errorf("the cluster has the key %s, want %s", got, key)
	}
}
