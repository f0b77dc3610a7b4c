package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
)

// A backup's receipt is written after its manifest and removed before it. So a receipt
// with no manifest is damage, wherever a backup or an expiry was interrupted.
const receiptFile = "complete"

func receiptName(id backup.ID) string { return dataFolderOf(id) + receiptFile }

// AdmitBackup fails unless the archive can take a backup of that database under that key.
func (a *Archive) AdmitBackup(ctx context.Context, system backup.SystemID, key seal.Key) error {
	if a.system != system {
		return fmt.Errorf("repository %s: the archive is for system %s and the database is system %s", a.repo.name, a.system, system)
	} else if a.repo.key.String() != key.String() {
		return fmt.Errorf("repository %s has the key %s and the backup is encrypted for %s; back it up separately",
			a.repo.name, a.repo.key, key)
	}
	return a.Claim(ctx)
}

// BeginBackup tells [Archive.Expire] which WAL to spare while the parts are stored.
func (a *Archive) BeginBackup(ctx context.Context, b seal.Manifest) error {
	return a.note(ctx, seal.Header{Name: dataFolderOf(b.ID) + startedName, Backup: b})
}

// CompleteBackup stores the manifest, or returns [backup.ErrNotFound] unless the archive has each
// part: Expire takes a backup that stood still for hours for abandoned.
func (a *Archive) CompleteBackup(ctx context.Context, b seal.Manifest) error {
	objects, err := a.list(ctx, dataFolderOf(b.ID))
	if err != nil {
		return err
	}
	found := map[string]bool{}
	for _, o := range objects {
		found[o.Key] = true
	}
	for n := range b.Parts {
		if name := PartName(b.ID, n); !found[name] {
			return a.about(name, backup.ErrNotFound)
		}
	}
	if err := a.note(ctx, seal.Header{Name: manifestName(b.ID), Recipient: a.repo.key.String(), Backup: b}); err != nil {
		return err
	}
	_ = a.note(ctx, seal.Header{Name: receiptName(b.ID)}) // The backup is whole without it.
	return nil
}

// manifestIDs returns the backups that have a manifest in a listing of backupsFolder, and when the first copy of each arrived.
func manifestIDs(notes []backup.Object) map[backup.ID]time.Time {
	ids := map[backup.ID]time.Time{}
	for _, o := range notes {
		id := backup.ID(strings.TrimPrefix(originalName(o.Key), backupsFolder))
		if validID(id) && (ids[id].IsZero() || o.Modified.Before(ids[id])) {
			ids[id] = o.Modified
		}
	}
	return ids
}

// dataFolders returns the backups that have any object besides a manifest.
func (a *Archive) dataFolders(ctx context.Context) (ids []backup.ID, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	folders, err := a.repo.store.Folders(ctx, a.prefix+dataFolder)
	for _, folder := range folders {
		if validID(backup.ID(folder)) {
			ids = append(ids, backup.ID(folder))
		}
	}
	return ids, a.about(dataFolder, err)
}

// lostManifests returns the backups, other than those listed, whose manifest something other than expiry has removed.
// With an error, it returns those that it could find.
func (a *Archive) lostManifests(ctx context.Context, listed map[backup.ID]time.Time) (lost []backup.ID, err error) {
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
func (a *Archive) lostManifest(ctx context.Context, id backup.ID) (bool, error) {
	if complete, err := a.has(ctx, receiptName(id)); !complete {
		return false, err
	}
	if _, err := a.header(ctx, manifestName(id)); !definite(err) {
		return false, err
	} else if !errors.Is(err, backup.ErrNotFound) {
		return false, nil
	}
	return a.has(ctx, receiptName(id))
}
