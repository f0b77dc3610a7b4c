package repository

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
)

const (
	// quickReads bounds the headers that a listing or a plan reads of one kind of object.
	quickReads = 1024
	// wholeReads bounds the memory of an examination.
	wholeReads = 2
	// No object with a payload is smaller than minObjectBytes.
	minObjectBytes = 200
	// maxMissingParts keeps a manifest's word for its number of parts from filling the memory.
	maxMissingParts = 4096
)

// examiner finds the objects of an archive that a restore could not use. It reads
// little: nothing of a folder that is as [Archive.Check] last found it, and of any
// other the headers, which give each object's key and size.
type examiner struct {
	archive *Archive
	// thorough has no bound on its reads.
	thorough bool
	// notes are the names in backupsFolder.
	notes map[string]bool

	// flaws are the objects found wanting so far, and clean the notes that would vouch for the folders found whole.
	flaws map[string]error
	clean []string
}

func newExaminer(a *Archive, notes []backup.Object, thorough bool) *examiner {
	e := &examiner{archive: a, thorough: thorough, notes: map[string]bool{}, flaws: map[string]error{}}
	for _, o := range notes {
		e.notes[o.Key] = true
	}
	return e
}

// noted reports whether somebody has met damage in an object.
func (e *examiner) noted(name string) bool { return e.notes[damagedName(name)] }

// checkedName changes with the key, and with the name, size or time of any object in a folder.
func (e *examiner) checkedName(folder []backup.Object) string {
	sum := xxh3.New()
	fmt.Fprintln(sum, e.archive.repo.key)
	for _, o := range folder {
		fmt.Fprintln(sum, o.Key, o.Size, o.Modified.Unix())
	}
	return checkedPrefix + string(seal.DigestOf(sum.Sum128()))
}

// examine adds to flaws what is wrong with some WAL or parts, the newest first.
func (e *examiner) examine(ctx context.Context, objects []backup.Object) error {
	folders := map[string][]backup.Object{}
	for _, o := range objects {
		folders[path.Dir(o.Key)] = append(folders[path.Dir(o.Key)], o)
	}
	reads := quickReads
	for i, dir := range slices.Backward(slices.Sorted(maps.Keys(folders))) {
		folder := folders[dir]
		slices.SortFunc(folder, func(a, b backup.Object) int { return cmp.Compare(b.Key, a.Key) })
		note := e.checkedName(folder)
		if !e.notes[note] || slices.ContainsFunc(folder, func(o backup.Object) bool { return e.noted(o.Key) }) {
			flaws, err := e.examineFolder(ctx, folder, reads)
			if err != nil {
				return err
			}
			reads -= len(folder)
			if maps.Copy(e.flaws, flaws); len(flaws) > 0 {
				continue
			}
		}
		// The newest folder of WAL is about to change.
		if i < len(folders)-1 || !strings.HasPrefix(dir+"/", walFolder) {
			e.clean = append(e.clean, note)
		}
	}
	return nil
}

func (e *examiner) examineFolder(ctx context.Context, folder []backup.Object, reads int) (map[string]error, error) {
	var mu sync.Mutex
	flaws, pieces := map[string]error{}, map[string][]seal.Digest{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(smallCalls)
	memory, present := semaphore.NewWeighted(wholeReads), map[string]bool{}
	// In falling order, a copy comes before the object that it mends.
	for i, o := range folder {
		name := originalName(o.Key)
		if present[name] {
			continue
		}
		present[name] = true
		suspect := name != o.Key || e.noted(name) || o.Size < minObjectBytes
		if i >= reads && !e.thorough && !suspect {
			continue
		}
		group.Go(func() error {
			h, err := e.read(ctx, o, suspect, memory)
			mu.Lock()
			defer mu.Unlock()
			if definite(err) {
				flaws[name] = err
				return nil
			}
			pieces[name] = h.Segment.Pieces
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for name, digests := range pieces {
		for _, d := range digests {
			if piece := pieceName(path.Base(name), d); !present[piece] {
				flaws[name] = e.archive.about(piece, backup.ErrNotFound)
			} else if flaws[piece] != nil {
				flaws[name] = flaws[piece]
			}
		}
	}
	return flaws, nil
}

// read returns the header of an object that passes. It reads all of one that is suspect or small.
func (e *examiner) read(ctx context.Context, o backup.Object, suspect bool, memory *semaphore.Weighted) (seal.Header, error) {
	a, name := e.archive, originalName(o.Key)
	if !suspect && o.Size > seal.HeaderBytes {
		h, err := a.header(ctx, name)
		switch want := h.LineBytes + h.PayloadBytes; {
		case err != nil:
			return h, err
		case h.PayloadBytes != 0 && o.Size != want:
			return h, a.about(name, fmt.Errorf("%w: it has %d bytes instead of %d", backup.ErrDamaged, o.Size, want))
		case h.PayloadBytes != 0 || !e.thorough:
			return h, nil
		}
		// An older object does not give its size.
	}
	if o.Size > seal.HeaderBytes {
		if err := memory.Acquire(ctx, 1); err != nil {
			return seal.Header{}, err
		}
		defer memory.Release(1)
	}
	whole, err := a.object(ctx, name)
	return whole.Header, err
}

// parts returns what is wrong with each part of a backup that cannot be used.
func (e *examiner) parts(ctx context.Context, b seal.Manifest) (map[string]error, error) {
	objects, err := e.archive.list(ctx, dataFolderOf(b.ID))
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, func(o backup.Object) bool {
		return path.Base(o.Key) == startedName || o.Key == receiptName(b.ID)
	})
	if err := e.examine(ctx, objects); err != nil {
		return nil, err
	}
	present := map[string]bool{}
	for _, o := range objects {
		present[originalName(o.Key)] = true
	}
	flaws := map[string]error{}
	for n := range b.Parts {
		name := PartName(b.ID, n)
		if !present[name] {
			e.flaws[name] = e.archive.about(name, backup.ErrNotFound)
		}
		if e.flaws[name] != nil {
			flaws[name] = e.flaws[name]
		}
		if len(flaws) > len(objects)+maxMissingParts {
			return nil, e.archive.about(dataFolderOf(b.ID), fmt.Errorf("most of the %d parts are %w", b.Parts, backup.ErrNotFound))
		}
	}
	return flaws, nil
}
