package repository

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
)

const (
	// documentsFolder is no service's, since their names begin with a letter.
	documentsFolder    = "_cluster/"
	documentTimeLayout = "20060102-150405.000000"
)

// Document is one version of a small file that a cluster keeps beside its backups.
type Document struct {
	Content []byte
	Written time.Time
	// Skipped says why newer versions could not be read.
	Skipped error
}

func (r *Repository) documents() *Archive { return &Archive{repo: r, prefix: documentsFolder} }

type documentVersion struct {
	name    string
	written time.Time
}

// versions lists those of a document, newest first.
func (a *Archive) versions(ctx context.Context, subject string) ([]documentVersion, error) {
	objects, err := a.list(ctx, subject+"/")
	return versionsIn(objects, subject), err
}

func versionsIn(objects []backup.Object, subject string) (all []documentVersion) {
	for _, o := range objects {
		if written, err := time.Parse(documentTimeLayout, path.Base(o.Key)); err == nil && path.Dir(o.Key) == subject {
			all = append(all, documentVersion{o.Key, written})
		}
	}
	slices.SortFunc(all, func(a, b documentVersion) int { return b.written.Compare(a.written) })
	return all
}

// PutDocument makes content the newest version of a document, unless it is that
// already. A subject may have slashes. The public key is enough.
func (r *Repository) PutDocument(ctx context.Context, subject string, content []byte) error {
	a := r.documents()
	versions, err := a.versions(ctx, subject)
	if err != nil {
		return err
	}
	for _, version := range versions {
		o, err := a.object(ctx, version.name)
		switch {
		case errors.Is(err, backup.ErrWrongKey), err == nil && o.Recipient != r.key.String():
			continue // Another cluster shares the repository.
		case err != nil && !errors.Is(err, backup.ErrDamaged):
			return err
		case err == nil && o.Digest == seal.DigestOf(xxh3.Hash128(content)):
			return nil
		}
		break
	}
	written := time.Now().UTC()
	if len(versions) > 0 && !written.After(versions[0].written.Add(time.Microsecond)) {
		// The last one came from a host whose clock is ahead.
		written = versions[0].written.Add(time.Microsecond)
	}
	name := subject + "/" + written.Format(documentTimeLayout)
	o, err := seal.Bytes(r.key, content)
	if err != nil {
		return err
	}
	data, err := o.Named(name)
	if err != nil {
		return err
	}
	// No key can claim this folder, which clusters share.
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return a.about(name, r.store.Put(ctx, documentsFolder+name, data))
}

// Document returns the newest version that is whole and that the key can read. With
// none it fails with [backup.ErrDamaged], [backup.ErrWrongKey] or [backup.ErrNotFound].
func (r *Repository) Document(ctx context.Context, subject string) (Document, error) {
	a := r.documents()
	versions, err := a.versions(ctx, subject)
	if err != nil {
		return Document{}, err
	}
	var damage, otherKey error
	for _, version := range versions {
		switch content, err := a.readDocument(ctx, version.name); {
		case err == nil:
			return Document{content, version.written, damage}, nil
		case errors.Is(err, backup.ErrDamaged):
			damage = errors.Join(damage, err)
		case errors.Is(err, backup.ErrWrongKey):
			otherKey = cmp.Or(otherKey, err)
		default:
			return Document{}, err
		}
	}
	return Document{}, cmp.Or(damage, otherKey, fmt.Errorf("repository %s: %s%s: %w", r.name, documentsFolder, subject, backup.ErrNotFound))
}

func (a *Archive) readDocument(ctx context.Context, name string) ([]byte, error) {
	o, err := a.object(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := o.CheckKey(a.repo.key); err != nil {
		return nil, a.about(name, err)
	}
	var content bytes.Buffer
	err = o.EachBlock(a.repo.key, func(block []byte) error {
		_, err := content.Write(block)
		return err
	})
	return content.Bytes(), a.about(name, err)
}
