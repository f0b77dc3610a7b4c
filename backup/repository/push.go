package repository

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
)

// PushWAL archives a complete segment or a history file. It refuses a file that is
// not what its name says, and an unfinished segment.
//
// Pushing the same bytes again does nothing. If the archive holds different bytes
// it keeps those, stores these under another name, and returns [backup.ErrConflict].
func (a *Archive) PushWAL(ctx context.Context, path string) error { return a.push(ctx, path, false) }

// push stores a file as the copy of an object that is damaged, if it may mend.
func (a *Archive) push(ctx context.Context, path string, mend bool) error {
	name := filepath.Base(path)
	if err := checkWALName(name); err != nil {
		return err
	}
	if err := a.repo.pushes.Acquire(ctx, 1); err != nil {
		return a.about(walName(name), err)
	}
	defer a.repo.pushes.Release(1)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	p := pusher{a, mend}
	if wal.IsHistory(name) {
		return p.pushHistory(ctx, file, name)
	}
	scanner, err := xlog.NewScanner(file, info.Size(), name, a.system)
	if err != nil {
		return fmt.Errorf("refusing to archive %s: %w", path, err)
	}
	return p.pushSegment(ctx, file, name, scanner)
}

type pusher struct {
	*Archive
	mend bool
}

func (a pusher) pushHistory(ctx context.Context, file *os.File, name string) error {
	text, err := io.ReadAll(io.LimitReader(file, seal.BlockBytes+1))
	if err != nil {
		return err
	}
	lineage, err := wal.ParseHistory(wal.TimelineOf(name), string(text))
	if err != nil {
		return err
	}
	if len(lineage) < 2 || len(text) > seal.BlockBytes {
		return fmt.Errorf("refusing to archive %s: a history file names at least one ancestor, in at most %d bytes",
			file.Name(), seal.BlockBytes)
	}
	o, err := seal.Bytes(a.repo.key, text)
	if err != nil {
		return err
	}
	o.Lineage = lineage
	return a.putWAL(ctx, name, o)
}

func (a pusher) pushSegment(ctx context.Context, file *os.File, name string, scanner *xlog.Scanner) error {
	o, err := a.sealSegment(ctx, file, name, scanner)
	if err != nil {
		return err
	}
	contents, err := scanner.Finish(filepath.Dir(file.Name()))
	if err != nil && a.mend {
		return fmt.Errorf("refusing to archive %s: %w", file.Name(), err)
	}
	o.Segment.LastCommit, o.Segment.LastRecord = contents.LastCommit, contents.LastRecord
	if err != nil || len(contents.Points) > 0 {
		// A flawed copy must never take the name, but may be kept beside its holder. And
		// a copy that does not get the name must not announce its restore points.
		if taken, err := a.HasWAL(ctx, name); err != nil {
			return err
		} else if taken {
			if err := a.compareWAL(ctx, name, o); err != nil || !a.mend {
				return err
			}
			o.Buffer = slices.Clone(o.Buffer)
		}
	}
	if err != nil {
		return fmt.Errorf("refusing to archive %s: %w", file.Name(), err)
	}
	// The points go first, as nobody pushes a segment again once it is there.
	for _, point := range contents.Points {
		if err := a.note(ctx, seal.Header{Name: pointName(a.system, name, point)}); err != nil {
			return err
		}
	}
	return a.putWAL(ctx, name, o)
}

// sealSegment returns the last piece of a segment, having stored any others.
func (a pusher) sealSegment(ctx context.Context, file io.Reader, name string, scanner *xlog.Scanner) (seal.Sealed, error) {
	var pieces []seal.Digest
	for left := int(scanner.SegmentSize); ; left -= seal.PieceBytes {
		o, err := seal.Piece(a.repo.key, file, min(left, seal.PieceBytes), scanner.Feed)
		if err != nil || left <= seal.PieceBytes {
			o.Segment.Pieces = pieces
			return o, err
		}
		if err := a.ensureSealed(ctx, pieceName(name, o.Digest), o); err != nil {
			return o, err
		}
		pieces = append(pieces, o.Digest)
	}
}

func (a pusher) ensureSealed(ctx context.Context, name string, o seal.Sealed) error {
	data, err := o.Named(name)
	if err != nil {
		return err
	}
	if a.mend {
		return a.putCopy(ctx, name, data)
	}
	return a.Ensure(ctx, name, data)
}

func (a pusher) putWAL(ctx context.Context, file string, o seal.Sealed) error {
	data, err := o.Named(walName(file))
	if err != nil {
		return err
	}
	if err := a.put(ctx, walName(file), data); !errors.Is(err, backup.ErrExists) {
		return err
	}
	// The store may still be reading the buffer, in which the header will change.
	o.Buffer = slices.Clone(o.Buffer)
	return a.compareWAL(ctx, file, o)
}

// compareWAL deals with a file whose name is taken.
func (a pusher) compareWAL(ctx context.Context, file string, o seal.Sealed) error {
	stored, err := a.object(ctx, walName(file))
	cause := "check that only one primary writes here"
	switch {
	case errors.Is(err, backup.ErrDamaged), errors.Is(err, backup.ErrWrongKey):
		// A header that can still be read says what the content was.
		if h, err := a.header(ctx, walName(file)); a.mend && (definite(err) || err == nil && h.Identity() == o.Identity()) {
			return a.ensureSealed(ctx, walName(file), o)
		}
		cause = "the archived one is damaged, so take a new backup"
	case err != nil:
		return err
	case stored.Identity() == o.Identity():
		return nil
	}
	other := conflictName(file, o.Identity())
	if err := a.ensureSealed(ctx, other, o); err != nil {
		return err
	}
	return a.about(walName(file), fmt.Errorf("%w; this copy is kept as %s; %s", backup.ErrConflict, other, cause))
}

// HasWAL reports whether a segment or history file is archived.
func (a *Archive) HasWAL(ctx context.Context, name string) (bool, error) {
	if err := checkWALName(name); err != nil {
		return false, err
	}
	return a.has(ctx, walName(name))
}

// FetchWAL writes a segment or history file to w, and verifies it. After an error,
// such as [backup.ErrNotFound], [backup.ErrDamaged] or [backup.ErrWrongKey], throw away what it wrote.
func (a *Archive) FetchWAL(ctx context.Context, name string, w io.Writer) error {
	return newMirrors(a).fetchWAL(ctx, name, w)
}

// PushIfMissing also pushes a segment that the archive has with other content, to
// fail with [backup.ErrConflict]: a backup could not be restored through it.
func (a *Archive) PushIfMissing(ctx context.Context, name, path string) error {
	stored, err := a.header(ctx, walName(name))
	if err == nil && (wal.IsHistory(name) || !differs(path, stored)) {
		return nil
	} else if err != nil && !definite(err) {
		return err
	}
	err = a.push(ctx, path, true)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// An archiver may have pushed it and let it go just now.
	if _, err := a.header(ctx, walName(name)); err == nil {
		return nil
	}
	return fmt.Errorf("repository %s lacks %s, which the backup needs; check max_replication_slots and max_slot_wal_keep_size: %w",
		a.repo.name, name, err)
}

// differs reports whether a segment's file, if it is still there, is not what was stored.
func differs(path string, stored seal.Header) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	for _, want := range append(stored.Segment.Pieces, stored.Digest) {
		hash := xxh3.New()
		if _, err := io.Copy(hash, io.LimitReader(file, seal.PieceBytes)); err != nil || seal.DigestOf(hash.Sum128()) != want {
			return true
		}
	}
	return false
}
