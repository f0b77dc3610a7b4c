// Package basebackup reads a running PostgreSQL server once, and writes a base backup to several repositories.
package basebackup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/internal/datadir"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// Take reads a database once and writes a base backup to every archive, along with
// whatever the archive lacks of the WAL that makes it consistent. The archives must
// share a key. One that fails or hangs does not stop the others: there is an
// outcome for each, and an error only if none succeeded.
func Take(ctx context.Context, db backup.Database, archives []*repository.Archive, options backup.TakeOptions) ([]backup.Outcome, error) {
	if len(archives) == 0 {
		return nil, errors.New("a backup needs at least one repository")
	}
	t := &backupInProgress{db: db, options: options, key: archives[0].Key()}
	var stop func()
	t.uploads, stop = startUploads(ctx, archives)
	defer stop()
	err := t.run(ctx)

	var outcomes []backup.Outcome
	var failures []error
	for _, u := range t.uploads {
		outcome := backup.Outcome{Repository: u.archive.Repository()}
		if u.complete {
			outcome.Backup = t.manifest.Backup
		} else {
			u.fail(err)
			outcome.Err = context.Cause(u.ctx)
			if !errors.Is(errors.Join(failures...), outcome.Err) {
				failures = append(failures, outcome.Err)
			}
		}
		outcomes = append(outcomes, outcome)
	}
	if slices.ContainsFunc(t.uploads, func(u *upload) bool { return u.complete }) {
		return outcomes, nil
	}
	return outcomes, fmt.Errorf("backing up %s: %w", db.Node, errors.Join(failures...))
}

// backupInProgress is a backup in progress.
type backupInProgress struct {
	db      backup.Database
	options backup.TakeOptions
	key     seal.Key
	uploads uploads
	session *session
	// next is the first segment that the archives are not known to have.
	next wal.Segment

	// mu guards the counts in manifest while files are copied.
	mu       sync.Mutex
	manifest seal.Manifest
	total    int64
}

func (t *backupInProgress) run(ctx context.Context) (err error) {
	if t.session, err = openSession(ctx, t.db); err != nil {
		return err
	}
	defer t.session.close(ctx)
	if err := t.begin(ctx); err != nil {
		return err
	}
	if err := t.copyFiles(ctx); err != nil {
		return err
	}
	if err := t.end(ctx); err != nil {
		return err
	}
	if err := t.finishWAL(ctx); err != nil {
		return err
	}
	t.uploads.each(func(u *upload) {
		u.parts.Wait()
		u.complete = u.do(func(ctx context.Context) error { return u.archive.CompleteBackup(ctx, t.manifest) })
	})
	return nil
}

func (t *backupInProgress) begin(ctx context.Context) error {
	t.uploads.each(func(u *upload) {
		u.do(func(ctx context.Context) error { return u.archive.AdmitBackup(ctx, t.session.system, t.key) })
	})
	if err := t.uploads.err(); err != nil {
		return err
	}
	start, started, err := t.session.start(ctx)
	if err != nil {
		return err
	}
	t.next = t.session.size.Holding(start)
	t.manifest = seal.Manifest{SegmentBytes: t.session.size, Backup: backup.Backup{
		ID: repository.NewID(started), Node: t.db.Node,
		Start: backup.Position{LSN: start}, Started: started, PostgresVersion: t.session.version,
	}}
	t.uploads.each(func(u *upload) {
		u.do(func(ctx context.Context) error { return u.archive.BeginBackup(ctx, t.manifest) })
	})
	return t.uploads.err()
}

// end copies pg_control, leaves backup mode and stores the label. On a standby
// the copy of pg_control is what tells recovery when the files are consistent, so
// it must be newer than all of them.
func (t *backupInProgress) end(ctx context.Context) error {
	control, err := t.session.layout.Control()
	if err != nil {
		return err
	}
	label, err := t.session.stop(ctx, &t.manifest.Backup)
	if err != nil {
		return err
	}
	files, err := t.session.layout.Configuration()
	if err != nil {
		return err
	}
	if files[backup.SettingsFile], err = t.session.settings(ctx); err != nil {
		return err
	}
	files[datadir.ControlFile], files["backup_label"] = control, []byte(label)
	p := t.newPacker()
	for name, content := range files {
		if err := p.AddBytes(name, content); err != nil {
			return err
		}
	}
	if t.options.Progress != nil {
		t.options.Progress(t.manifest.Bytes, t.manifest.Bytes)
	}
	return p.Flush()
}
