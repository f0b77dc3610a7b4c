package backup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
)

// A backup's receipt is written after its manifest and removed before it. So a receipt
// with no manifest is damage, wherever a backup or an expiry was interrupted.
const receiptName = "complete"

func (id ID) receiptName() string { return id.folder() + receiptName }

// manifestIDs returns the backups that have a manifest in a listing of backupsFolder.
func manifestIDs(notes []Object) (ids []ID) {
	for _, o := range notes {
		if id := ID(strings.TrimPrefix(originalName(o.Key), backupsFolder)); id.valid() {
			ids = append(ids, id)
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
func (a *Archive) lostManifests(ctx context.Context, listed []ID) (lost []ID, err error) {
	ids, err := a.dataFolders(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if slices.Contains(listed, id) {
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
