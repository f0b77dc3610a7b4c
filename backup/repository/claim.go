package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
)

// keyName is the object, in a service's folder, that names the key of all its archives.
const keyName = "key-1"

// Claim makes the service's part of the repository this key's, or fails with
// [backup.ErrWrongKey] if it is another's. Whatever writes or removes an object does so first.
func (a *Archive) Claim(ctx context.Context) error {
	if a.claimed.Load() || a.service == "" {
		return nil
	}
	r := a.repo
	if err := r.key.Missing(); err != nil {
		return err
	}
	owner, recorded, err := r.owner(ctx, a.service)
	if err == nil && !recorded && r.key.Owns(owner) {
		if err = r.recordKey(ctx, a.service); errors.Is(err, backup.ErrExists) {
			owner, _, err = r.owner(ctx, a.service)
		}
	}
	if err != nil {
		return err
	}
	if !r.key.Owns(owner) {
		return fmt.Errorf("repository %s: %w: its backups of %s are encrypted for %.100s, and this node's key is %s, "+
			"so nothing is written there; give %[3]s an empty repository, "+
			"or make the cluster again in a new directory, with the old key in drctl init --backup-key",
			r.name, backup.ErrWrongKey, a.service, owner, r.key)
	}
	a.claimed.Store(true)
	return nil
}

func (r *Repository) serviceFolder(service string) *Archive {
	return &Archive{repo: r, service: service, prefix: url.PathEscape(service) + "/"}
}

func (r *Repository) recordKey(ctx context.Context, service string) error {
	line, err := seal.Header{Name: keyName, Recipient: r.key.String()}.Line()
	if err != nil {
		return err
	}
	return r.serviceFolder(service).store(ctx, keyName, line)
}

// owner returns the public key of a service's backups, which is empty if there are
// none. Where none is recorded, it is that of the newest backup, or else of the newest WAL.
func (r *Repository) owner(ctx context.Context, service string) (recipient string, recorded bool, err error) {
	if h, err := r.serviceFolder(service).headerAt(ctx, keyName, keyName); !definite(err) {
		return h.Recipient, true, err
	}
	systems, err := r.Systems(ctx, service)
	if err != nil {
		return "", false, err
	}
	for _, folder := range []string{backupsFolder, walFolder} {
		for _, system := range systems {
			if recipient, err := r.Archive(service, system).newestRecipient(ctx, folder); recipient != "" || err != nil {
				return recipient, false, err
			}
		}
	}
	return "", false, nil
}

func (a *Archive) newestRecipient(ctx context.Context, folder string) (string, error) {
	objects, err := a.list(ctx, folder)
	if err != nil {
		return "", err
	}
	slices.SortFunc(objects, func(x, y backup.Object) int { return cmp.Compare(y.Key, x.Key) })
	for _, o := range objects {
		if folder == backupsFolder && !validID(backup.ID(strings.TrimPrefix(o.Key, folder))) {
			continue
		}
		if h, err := a.headerAt(ctx, o.Key, o.Key); err == nil && h.Recipient != "" || err != nil && !definite(err) {
			return h.Recipient, err
		}
	}
	return "", nil
}

// asOwner lets somebody who has no key see what the archive's own key could restore.
func (a *Archive) asOwner(ctx context.Context) (*Archive, error) {
	if a.repo.key.Missing() == nil {
		return a, nil
	}
	owner, _, err := a.repo.owner(ctx, a.service)
	key, unknown := seal.ParseKey([]byte(owner))
	if err != nil || unknown != nil {
		return a, err
	}
	return Open(a.repo.name, a.repo.store, key).Archive(a.service, a.system), nil
}
