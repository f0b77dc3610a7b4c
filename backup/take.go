package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/backup/internal/datadir"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// Database is a running server on this host, primary or standby.
type Database struct {
	Node string
	// Connect opens a superuser's session.
	Connect func(context.Context) (*pgx.Conn, error)
	// SwitchWAL asks the primary to end its segment. It is used only on a standby,
	// which otherwise waits for that to happen.
	SwitchWAL func(context.Context) error
}

// TakeOptions adjusts [Take].
type TakeOptions struct {
	// Workers is how many files are read at once; zero for one per core. At most
	// six are used.
	Workers int
	// Progress, if set, is told of the bytes read, by one goroutine at a time.
	Progress func(done, total int64)
}

// Outcome is what became of a backup in one repository.
type Outcome struct {
	Repository string
	Backup     Backup
	Err        error
}

// Take reads a database once and writes a base backup to every archive, along with
// whatever the archive lacks of the WAL that makes it consistent. The archives must
// share a key. One that fails or hangs does not stop the others: there is an
// outcome for each, and an error only if none succeeded.
func Take(ctx context.Context, db Database, archives []*Archive, options TakeOptions) ([]Outcome, error) {
	if len(archives) == 0 {
		return nil, errors.New("a backup needs at least one repository")
	}
	t := &backupInProgress{db: db, options: options, key: archives[0].repo.key}
	var stop func()
	t.uploads, stop = startUploads(ctx, archives)
	defer stop()
	err := t.run(ctx)

	var outcomes []Outcome
	var failures []error
	for _, u := range t.uploads {
		outcome := Outcome{Repository: u.archive.Repository()}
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
	db      Database
	options TakeOptions
	key     Key
	uploads uploads
	session *session
	// next is the first segment that the archives are not known to have.
	next wal.Segment

	// mu guards the counts in manifest while files are copied.
	mu       sync.Mutex
	manifest manifest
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
	last := header{Name: t.manifest.ID.manifestName(), Recipient: t.key.String(), Backup: t.manifest}
	t.uploads.each(func(u *upload) {
		u.parts.Wait()
		u.complete = u.do(func(ctx context.Context) error {
			// Expire takes a backup that stood still for hours for abandoned.
			if err := u.archive.findParts(ctx, t.manifest); err != nil {
				return err
			}
			if err := u.archive.note(ctx, last); err != nil {
				return err
			}
			_ = u.archive.note(ctx, header{Name: t.manifest.ID.receiptName()}) // The backup is whole without it.
			return nil
		})
	})
	return nil
}

// findParts returns [ErrNotFound] unless the archive has each part of a backup.
func (a *Archive) findParts(ctx context.Context, b manifest) error {
	objects, err := a.list(ctx, b.ID.folder())
	if err != nil {
		return err
	}
	found := map[string]bool{}
	for _, o := range objects {
		found[o.Key] = true
	}
	for n := range b.Parts {
		if name := b.ID.partName(n); !found[name] {
			return a.about(name, ErrNotFound)
		}
	}
	return nil
}

func (t *backupInProgress) begin(ctx context.Context) error {
	for _, u := range t.uploads {
		if a := u.archive; a.system != t.session.system {
			u.fail(fmt.Errorf("repository %s: the archive is for system %s and the database is system %s", a.repo.name, a.system, t.session.system))
		} else if a.repo.key.String() != t.key.String() {
			u.fail(fmt.Errorf("repository %s has the key %s and the backup is encrypted for %s; back it up separately",
				a.repo.name, a.repo.key, t.key))
		}
	}
	t.uploads.each(func(u *upload) { u.do(u.archive.Claim) })
	if err := t.uploads.err(); err != nil {
		return err
	}
	start, started, err := t.session.start(ctx)
	if err != nil {
		return err
	}
	t.next = t.session.size.Holding(start)
	t.manifest = manifest{SegmentBytes: t.session.size, Backup: Backup{
		ID: newID(started), Node: t.db.Node, Start: Position{LSN: start}, Started: started, PostgresVersion: t.session.version,
	}}
	// This tells Expire which WAL to spare meanwhile.
	notice := header{Name: t.manifest.ID.folder() + startedName, Backup: t.manifest}
	line, err := notice.line()
	if err != nil {
		return err
	}
	return t.uploads.send(notice.Name, line)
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
	if files[SettingsFile], err = t.session.settings(ctx); err != nil {
		return err
	}
	files[datadir.ControlFile], files["backup_label"] = control, []byte(label)
	p := t.newPacker()
	for name, content := range files {
		if err := p.addBytes(name, content); err != nil {
			return err
		}
	}
	if t.options.Progress != nil {
		t.options.Progress(t.manifest.Bytes, t.manifest.Bytes)
	}
	return p.flush()
}
