package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const (
	// OriginalDir holds the configuration that the backup came with.
	OriginalDir = "failoverd.original"
	logFile     = "failoverd.restore.log"
	header      = "# Written by a restore. The original configuration is in " + OriginalDir + ".\n"
)

// PostgreSQL reads no configuration but these files and those that they name.
// Replacing them, rather than overriding what is known to be dangerous, leaves
// nothing that leads out of the directory.
var configurationFiles = []string{"postgresql.conf", "postgresql.auto.conf", "pg_hba.conf", "pg_ident.conf"}

var isolation = map[string]string{
	"listen_addresses":                "",
	"port":                            strconv.Itoa(port),
	"unix_socket_directories":         ".",
	"unix_socket_permissions":         "0700",
	"ssl":                             "off",
	"archive_mode":                    "off",
	"max_wal_senders":                 "0",
	"max_logical_replication_workers": "0",
	"cluster_name":                    "restored",
}

// controlSettings are those that the WAL depends on, by pg_controldata's names.
var controlSettings = map[string]string{
	"wal_level setting":              "wal_level",
	"wal_log_hints setting":          "wal_log_hints",
	"max_connections setting":        "max_connections",
	"max_worker_processes setting":   "max_worker_processes",
	"max_prepared_xacts setting":     "max_prepared_transactions",
	"max_locks_per_xact setting":     "max_locks_per_transaction",
	"track_commit_timestamp setting": "track_commit_timestamp",
}

// ownSettings returns all that the copy in dir is configured with.
func (j *job) ownSettings(ctx context.Context, dir string) (map[string]string, error) {
	settings := originalSettings(dir)
	maps.Copy(settings, isolation)
	control, err := pgbin.Run(ctx, j.BinDir, "pg_controldata", "-D", dir)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(control) {
		label, value, _ := strings.Cut(line, ":")
		if name, ok := controlSettings[label]; ok {
			settings[name] = strings.TrimSpace(value)
		}
	}
	// These limits may have been raised after the backup. A copy that is to have
	// standbys keeps its own: they would have to match it.
	raise(settings, "max_replication_slots", 64)
	// Nothing archives the new timeline yet, and a checkpoint may already lie in its second segment.
	settings["wal_keep_size"] = "1GB"
	if j.Timeline == 0 {
		raise(settings, "max_prepared_transactions", 128)
	}
	addLater(settings, j.summary.Settings)
	j.choosePreload(ctx, dir, settings)
	return settings, nil
}

func raise(settings map[string]string, name string, least int) {
	value, _ := strconv.Atoi(settings[name])
	settings[name] = strconv.Itoa(max(value, least))
}

// isolate sets the original configuration aside and writes the copy's own.
func (j *job) isolate(dir string, settings map[string]string) error {
	if _, err := os.Lstat(filepath.Join(dir, OriginalDir)); err == nil {
		// The backup is of a copy that was never released.
		if err := Release(dir); err != nil {
			return err
		}
	}
	if err := j.mkdir(filepath.Join(dir, OriginalDir)); err != nil {
		return err
	}
	own := map[string]string{
		"postgresql.conf": pgconf.FormatParameters(settings),
		"pg_hba.conf":     "# Only the directory's owner can reach the socket.\nlocal all all trust\n",
	}
	for _, name := range configurationFiles {
		path, original := filepath.Join(dir, name), filepath.Join(dir, OriginalDir, name)
		err := os.Rename(path, original)
		if errors.Is(err, fs.ErrNotExist) {
			// Release must find something to put in place of each of ours.
			err = j.writeFile(original, "")
		}
		if err != nil {
			return err
		}
		if err := j.writeFile(path, header+own[name]); err != nil {
			return err
		}
	}
	return nil
}

// Release makes a stopped, restored directory an ordinary one: it puts the
// original configuration back, with its addresses, paths and archiving, and
// removes [MarkerFile]. It can be repeated after a crash.
func Release(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, "PG_VERSION")); err != nil {
		return fmt.Errorf("%s is not a finished restore: %w", dir, err)
	}
	if pid, running := postmasterOf(dir); running {
		return fmt.Errorf("PostgreSQL (process %d) runs in %s; stop it first", pid, dir)
	}
	for _, name := range configurationFiles {
		if err := os.Rename(filepath.Join(dir, OriginalDir, name), filepath.Join(dir, name)); unlessGone(err) != nil {
			return err
		}
	}
	removeAlias(dir)
	// `pg_ctl restart` would take the restore's options from postmaster.opts.
	for _, name := range []string{OriginalDir, logFile, "postmaster.opts", MarkerFile} {
		if err := durable.SyncDir(dir); err != nil {
			return err
		}
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return durable.SyncDir(dir)
}

// postmasterOf finds the PostgreSQL that runs in dir.
func postmasterOf(dir string) (pid int, running bool) {
	text, _ := os.ReadFile(filepath.Join(dir, "postmaster.pid"))
	first, _, _ := strings.Cut(string(text), "\n")
	pid, _ = strconv.Atoi(first)
	resolved, _ := filepath.EvalSymlinks(dir)
	return pid, pid > 1 && (runsIn(pid, dir) || runsIn(pid, resolved))
}
