package repository

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// An object is never changed, and may be locked, so a damaged one is mended by a
// copy beside it. A reader takes the first that is intact and under its key.
const (
	mendedInfix = ".mended-"
	maxCopies   = 9
)

func copyName(name string, n int) string {
	if n == 0 {
		return name
	}
	return fmt.Sprint(name, mendedInfix, n)
}

// originalName is the inverse of copyName.
func originalName(stored string) string {
	name, _, _ := strings.Cut(stored, mendedInfix)
	return name
}

// firstIntact calls read on an object and then on its copies. If none will do, the error is the object's own.
func firstIntact(name string, read func(stored string) error) error {
	first := read(name)
	for n := 1; definite(first) && n <= maxCopies; n++ {
		if err := read(copyName(name, n)); errors.Is(err, backup.ErrNotFound) {
			break
		} else if !definite(err) {
			return err
		}
	}
	return first
}

func (a *Archive) header(ctx context.Context, name string) (h seal.Header, err error) {
	err = firstIntact(name, func(stored string) (err error) {
		if h, err = a.headerAt(ctx, stored, name); err != nil {
			return err
		}
		return a.about(stored, h.CheckRecipient(a.repo.key))
	})
	return h, err
}

// headerAt reads the header of one copy of an object, whoever it is encrypted for.
func (a *Archive) headerAt(ctx context.Context, stored, name string) (seal.Header, error) {
	data, err := a.get(ctx, stored, seal.HeaderBytes)
	if err == nil && len(data) == seal.HeaderBytes && !bytes.Contains(data, []byte("\n")) {
		data, err = a.get(ctx, stored, seal.MaxHeaderBytes)
	}
	if err != nil {
		return seal.Header{}, err
	}
	o, err := seal.ParseObject(name, data)
	return o.Header, a.about(stored, err)
}

// object reads a whole object and verifies it as far as is possible with no private key.
func (a *Archive) object(ctx context.Context, name string) (o seal.Object, err error) {
	err = firstIntact(name, func(stored string) (err error) {
		o, err = a.objectAt(ctx, stored, name)
		return err
	})
	return o, err
}

func (a *Archive) objectAt(ctx context.Context, stored, name string) (seal.Object, error) {
	data, err := a.get(ctx, stored, seal.MaxObjectBytes)
	if err != nil {
		return seal.Object{}, err
	}
	o, err := seal.ParseObject(name, data)
	if err == nil {
		err = o.CheckPayload()
	}
	if err == nil {
		err = o.CheckRecipient(a.repo.key)
	}
	return o, a.about(stored, err)
}

// putCopy stores an object under the first of its names that is free, unless one before that is intact.
func (a *Archive) putCopy(ctx context.Context, name string, data []byte) error {
	for n := range maxCopies + 1 {
		if _, err := a.objectAt(ctx, copyName(name, n), name); errors.Is(err, backup.ErrNotFound) {
			return a.Ensure(ctx, copyName(name, n), data)
		} else if !definite(err) {
			return err
		}
	}
	return a.about(name, fmt.Errorf("%w, and so are %d copies of it; replace the storage", backup.ErrDamaged, maxCopies))
}

// mendFrom gives the archive an object as another has it, with all that belongs to it.
func (a *Archive) mendFrom(ctx context.Context, other *Archive, o seal.Object) error {
	if own, err := a.header(ctx, o.Name); err == nil && own.Identity() != o.Identity() {
		return a.about(o.Name, fmt.Errorf("%w in repository %s", backup.ErrConflict, other.repo.name))
	}
	if file := path.Base(o.Name); wal.IsSegment(file) {
		for _, d := range o.Segment.Pieces {
			piece, err := other.object(ctx, pieceName(file, d))
			if err == nil {
				err = a.putCopy(ctx, piece.Name, piece.Raw)
			}
			if err != nil {
				return err
			}
		}
		if err := a.copyPoints(ctx, other, file); err != nil {
			return err
		}
	}
	return a.putCopy(ctx, o.Name, o.Raw)
}

func (a *Archive) copyPoints(ctx context.Context, other *Archive, segment string) error {
	points, err := other.list(ctx, pointsFolder)
	for _, point := range points {
		if err == nil && strings.HasPrefix(path.Base(point.Key), segment+".") {
			err = a.note(ctx, seal.Header{Name: point.Key})
		}
	}
	return err
}
