package pgbackrest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
)

// misplaced are the exit codes for a stanza that says nothing of where the
// primary is, or points at an instance that is not, or is no longer, the primary.
var misplaced = []int{37, 56, 58}

// instance is a running PostgreSQL on this host.
type instance struct {
	system                backup.SystemID
	dataDir, socket, user string
	port                  int
	bytes                 int64
	settings              backup.Settings
}

// Take runs `pgbackrest backup` on the host of the primary, which db is. The
// backup goes to the first repository, is full once a week and otherwise
// incremental, and is followed by the stanza's expiry. If the stanza's
// configuration does not lead to a primary, pg1 is pointed at db.
func (s Stanza) Take(ctx context.Context, db backup.Database, options backup.TakeOptions) (backup.Backup, error) {
	primary, err := describe(ctx, db)
	if err != nil {
		return backup.Backup{}, fmt.Errorf("asking %s about itself: %w", db.Node, err)
	}
	before, err := s.info(ctx)
	if err != nil {
		return backup.Backup{}, err
	}
	if id, _ := before.system(before.DB[len(before.DB)-1].databaseRef); id != primary.system {
		return backup.Backup{}, fmt.Errorf("the stanza %s is for the database with system identifier %s, but that of %s is %s; "+
			"name the right stanza, or run `pgbackrest stanza-upgrade`", s.Name, id, db.Node, primary.system)
	}
	kind := "--type=" + before.nextType(time.Now())
	err = s.runBackup(ctx, primary, options, kind)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && slices.Contains(misplaced, exit.ExitCode()) {
		err = s.runBackup(ctx, primary, options, kind, "--pg1-path="+primary.dataDir, "--pg1-socket-path="+primary.socket,
			"--pg1-port="+strconv.Itoa(primary.port), "--pg1-user="+primary.user)
	}
	if err != nil {
		return backup.Backup{}, err
	}
	after, err := s.info(ctx)
	if err != nil {
		return backup.Backup{}, err
	}
	for _, taken := range slices.Backward(after.backups(primary.system)) {
		if !slices.Contains(before.backups(primary.system), taken) {
			taken.Node = db.Node
			// The archiver tries again, and says why it cannot.
			_ = s.RecordSettings(ctx, primary.system, primary.dataDir, primary.settings)
			return taken.Backup, nil
		}
	}
	return backup.Backup{}, fmt.Errorf("pgbackrest backup succeeded, but the stanza %s lists no new backup that WAL can follow", s.Name)
}

// fullEvery is short of a week, so that a nightly schedule keeps to one weekday.
const fullEvery = 7*24*time.Hour - 12*time.Hour

// nextType is needed because no configuration can set the type, and a stanza
// that gets only incremental backups never expires any.
func (i info) nextType(now time.Time) string {
	first := slices.MinFunc(i.DB, func(a, b stanzaDatabase) int { return a.Repo - b.Repo }).Repo
	for _, set := range i.Backup {
		if set.Type == "full" && set.Database.Repo == first && now.Sub(time.Unix(set.Timestamp.Start, 0)) < fullEvery {
			return "incr"
		}
	}
	return "full"
}

func describe(ctx context.Context, db backup.Database) (i instance, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	conn, err := db.Connect(ctx)
	if err != nil {
		return i, err
	}
	defer conn.Close(ctx)
	// pg_control's identifier is unsigned, and SQL shows it as signed.
	var system int64
	err = conn.QueryRow(ctx, `SELECT system_identifier, current_setting('data_directory'), current_setting('port')::int, session_user::text,
		(SELECT coalesce(sum(pg_database_size(oid)), 0)::bigint FROM pg_database) FROM pg_control_system()`).Scan(&system,
		&i.dataDir, &i.port, &i.user, &i.bytes)
	i.system, i.socket = backup.SystemID(strconv.FormatUint(uint64(system), 10)), conn.Config().Host
	if err == nil {
		i.settings, err = admin.NeededSettings(ctx, conn)
	}
	return i, err
}

func (s Stanza) runBackup(ctx context.Context, primary instance, options backup.TakeOptions, args ...string) error {
	if options.Workers > 0 {
		args = append(args, "--process-max="+strconv.Itoa(options.Workers))
	}
	p := s.command(ctx, "backup", append(args, "--log-level-console=detail")...)
	p.asOwnerOf(primary.dataDir)
	return p.run(ctx, func(log io.Reader) error {
		return followLog(log, func(share float64) error {
			if options.Progress != nil {
				options.Progress(int64(share*float64(primary.bytes)), primary.bytes)
			}
			return nil
		})
	})
}

// asOwnerOf keeps root from making files in the repository, which would stop the database's own archiving.
func (p process) asOwnerOf(dataDir string) {
	if dir, err := os.Stat(dataDir); err == nil && os.Geteuid() == 0 {
		if owner, ok := dir.Sys().(*syscall.Stat_t); ok {
			p.SysProcAttr.Credential = &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}
		}
	}
}

// settingsKey begins the name of each annotation that holds settings, in format 1.
const settingsKey = "failoverd-settings-1-"

// RecordSettings annotates a database's newest backup, if there is one, with what its primary runs with. pgBackRest
// copies only files, and knows nothing of the command line or of what changes after a backup.
func (s Stanza) RecordSettings(ctx context.Context, id backup.SystemID, dataDir string, settings backup.Settings) error {
	stanza, err := s.info(ctx)
	backups := stanza.backups(id)
	if err != nil || len(backups) == 0 {
		return err
	}
	newest := backups[len(backups)-1]
	value, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	// To annotate takes the lock that a backup needs.
	key := fmt.Sprintf("%s%016x", settingsKey, xxh3.Hash(value))
	if set, err := s.set(ctx, newest); err != nil || set.Annotation[key] != "" {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	annotate := s.query(ctx, "annotate", "--set="+string(newest.ID), newest.database.option(), "--annotation="+key+"="+string(value))
	annotate.asOwnerOf(dataDir)
	return annotate.run(ctx, func(io.Reader) error { return nil })
}

// settingsSince returns the annotations of a backup and of the newest, which gets them while it is the newest.
func (t *walChain) settingsSince(ctx context.Context, base baseBackup) (all []backup.Settings, err error) {
	for _, b := range slices.Compact([]baseBackup{base, t.backups[len(t.backups)-1]}) {
		set, err := t.stanza.set(ctx, b)
		if err != nil {
			return all, err
		}
		for _, key := range slices.Sorted(maps.Keys(set.Annotation)) {
			if !strings.HasPrefix(key, settingsKey) {
				continue
			}
			var settings backup.Settings
			if err := json.Unmarshal([]byte(set.Annotation[key]), &settings); err != nil {
				return all, fmt.Errorf("the annotation %s of backup %s: %w", key, b.ID, err)
			}
			all = append(all, settings)
		}
	}
	return all, nil
}
