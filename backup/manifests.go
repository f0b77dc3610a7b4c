package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A backup's receipt is written after its manifest and removed before it. So a receipt
// with no manifest is damage, wherever a backup or an expiry was interrupted.
const receiptFile = "complete"

func (id ID) receiptName() string { return id.folder() + receiptFile }

// AdmitBackup fails unless the archive can take a backup of that database under that key.
func (a *Archive) AdmitBackup(ctx context.Context, system SystemID, key Key) error {
	if a.system != system {
		return fmt.Errorf("repository %s: the archive is for system %s and the database is system %s", a.repo.name, a.system, system)
	} else if a.repo.key.String() != key.String() {
		return fmt.Errorf("repository %s has the key %s and the backup is encrypted for %s; back it up separately", a.repo.name, a.repo.key, key)
	}
	return a.Claim(ctx)
}

// BeginBackup tells [Archive.Expire] which WAL to spare while the parts are stored.
func (a *Archive) BeginBackup(ctx context.Context, b manifest) error {
	return a.note(ctx, header{Name: b.ID.folder() + startedName, Backup: b})
}

// CompleteBackup stores the manifest, or returns [ErrNotFound] unless the archive has each
// part: Expire takes a backup that stood still for hours for abandoned.
func (a *Archive) CompleteBackup(ctx context.Context, b manifest) error {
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
	if err := a.note(ctx, header{Name: b.ID.manifestName(), Recipient: a.repo.key.String(), Backup: b}); err != nil {
		return err
	}
	_ = a.note(ctx, header{Name: b.ID.receiptName()}) // The backup is whole without it.
	return nil
}

// manifestIDs returns the backups that have a manifest in a listing of backupsFolder, and when the first copy of each arrived.
func manifestIDs(notes []Object) map[ID]time.Time {
	ids := map[ID]time.Time{}
	for _, o := range notes {
		if id := ID(strings.TrimPrefix(originalName(o.Key), backupsFolder)); id.valid() && (ids[id].IsZero() || o.Modified.Before(ids[id])) {
			ids[id] = o.Modified
		}
	}
	return ids
}

// dataFolders returns the backups that have any object besides a manifest.
func (a *Archive) dataFolders(ctx context.Context) (ids []ID, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	folders, err := a.repo.store.Folders(ctx, a.prefix+dataFolder)
	for _, folder := range folders {
		if ID(folder).valid() {
			ids = append(ids, ID(folder))
		}
	}
	return ids, a.about(dataFolder, err)
}

// lostManifests returns the backups, other than those listed, whose manifest something other than expiry has removed.
// With an error, it returns those that it could find.
func (a *Archive) lostManifests(ctx context.Context, listed map[ID]time.Time) (lost []ID, err error) {
	ids, err := a.dataFolders(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if _, found := listed[id]; found {
			continue
		}
		gone, unread := a.lostManifest(ctx, id)
		if err = cmp.Or(err, unread); gone {
			lost = append(lost, id)
		}
	}
	return lost, err
}

// lostManifest looks for the receipt before and after, since the backup may be ending or expiring just now.
func (a *Archive) lostManifest(ctx context.Context, id ID) (bool, error) {
	if complete, err := a.has(ctx, id.receiptName()); !complete {
		return false, err
	}
	if _, err := a.header(ctx, id.manifestName()); !definite(err) {
		return false, err
	} else if !errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return a.has(ctx, id.receiptName())
}
