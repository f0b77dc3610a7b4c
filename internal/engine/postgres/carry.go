package postgres

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/platform/disk"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// DatabaseEntries are what belongs to the database in a data directory. The rest belongs to the node, or to an extension.
var DatabaseEntries = strings.Fields(`PG_VERSION base global pg_commit_ts pg_dynshmem pg_logical pg_multixact pg_notify
	pg_replslot pg_serial pg_snapshots pg_stat pg_stat_tmp pg_subtrans pg_tblspc pg_twophase pg_wal pg_xact
	postmaster.pid postmaster.opts current_logfiles backup_label backup_label.old backup_manifest tablespace_map tablespace_map.old
	standby.signal recovery.signal promote lost+found`)

// CarryConfiguration gives a restored copy the stopped instance's configuration, certificates and server logs in place of the
// backup's. It can be repeated after a crash, and does nothing if the instance has no data, or has begun to set it aside.
func (i Instance) CarryConfiguration(ctx context.Context, restored Instance) error {
	if i.Version() == 0 || isThere(i.Path(asideFile)) {
		return nil
	}
	live, err := i.configurationEntries()
	if err != nil {
		return err
	}
	backedUp, err := restored.configurationEntries()
	if err != nil {
		return err
	}
	for _, name := range slices.Concat(backedUp, live) {
		// A node whose configuration is elsewhere leaves the copy its own, which nothing reads.
		if name != "postgresql.conf" || slices.Contains(live, name) {
			err = errors.Join(err, os.RemoveAll(restored.Path(name)))
		}
	}
	// Only logs are this large.
	copier := disk.Copier{Link: func(size int64) bool { return size >= 1<<20 }}
	for _, name := range live {
		// What the agent may not read, PostgreSQL could not either.
		if failure := copier.Copy(ctx, i.Path(name), restored.Path(name)); !errors.Is(failure, fs.ErrPermission) {
			err = errors.Join(err, failure)
		}
	}
	return cmp.Or(err, durable.SyncDir(restored.DataDir))
}

// configurationEntries lists the files of the data directory that are not the database's, and the directories that hold
// configuration or logs. Any other directory may have an extension's data, which must be of the same moment as the rest.
func (i Instance) configurationEntries() (names []string, err error) {
	entries, err := os.ReadDir(i.DataDir)
	linked, linkErr := i.LinkedEntries()
	named := []string{"log"}
	for value := range maps.Values(i.FileSettings()) {
		top, _, _ := strings.Cut(strings.TrimPrefix(filepath.Clean(value), filepath.Clean(i.DataDir)+"/"), "/")
		named = append(named, top)
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case slices.Contains(DatabaseEntries, name), slices.Contains(linked, name):
		case strings.HasPrefix(name, "failoverd.") && name != pgconf.SettingsFile:
		case !entry.IsDir(), slices.Contains(named, name), holdsConfiguration(i.Path(name)):
			names = append(names, name)
		}
	}
	return names, cmp.Or(err, linkErr)
}

func holdsConfiguration(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if found = slices.Contains([]string{".conf", ".d", ".crt", ".crl", ".key", ".pem"}, filepath.Ext(path)); found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
