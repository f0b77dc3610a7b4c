package backup

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
)

// mirrors reads each object from the first of several archives that has it intact.
// An object has the same name and content in all of them.
type mirrors struct {
	// inventories are those of the archives that have been listed.
	inventories map[*Archive]*inventory

	mu       sync.Mutex
	archives []*Archive
	writes   map[*Archive]int
	detours  []string
}

func newMirrors(archives ...*Archive) *mirrors {
	return &mirrors{archives: slices.Clone(archives), inventories: map[*Archive]*inventory{}, writes: map[*Archive]int{}}
}

func (m *mirrors) inOrder() []*Archive {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.archives
}

// demote keeps an archive that is down from delaying every object.
func (m *mirrors) demote(a *Archive) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.archives = append(slices.DeleteFunc(slices.Clone(m.archives), func(other *Archive) bool { return other == a }), a)
}

// definite reports whether asking again would give the same error.
func definite(err error) bool {
	return errors.Is(err, ErrNotFound) || errors.Is(err, ErrDamaged) || errors.Is(err, ErrWrongKey)
}

// try calls read on each archive until it succeeds. One that does not answer soon
// is passed over, and given a second turn with the full time after the others.
func (m *mirrors) try(ctx context.Context, read func(context.Context, *Archive) error) error {
	turns := slices.Clone(m.inOrder())
	archives := len(turns)
	var final []error
	for i := 0; i < len(turns); i++ {
		a, limit := turns[i], callTimeout
		if i < archives && archives > 1 {
			limit = a.repo.patience
		}
		turn, cancel := context.WithTimeout(ctx, limit)
		err := read(turn, a)
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return err
		case !definite(err) && i < archives:
			m.demote(a)
			turns = append(turns, a)
		default:
			final = append(final, err)
		}
	}
	return errors.Join(final...)
}

func (m *mirrors) header(ctx context.Context, name string) (h header, err error) {
	err = m.try(ctx, func(ctx context.Context, a *Archive) (err error) {
		h, err = a.header(ctx, name)
		return err
	})
	return h, err
}

func (m *mirrors) fetchWAL(ctx context.Context, file string, w io.Writer) error {
	if err := checkWALName(file); err != nil {
		return err
	}
	last, key, err := m.object(ctx, walName(file), nil)
	if err != nil {
		return err
	}
	for _, d := range last.Segment.Pieces {
		piece, key, err := m.object(ctx, pieceName(file, d), nil)
		if err != nil {
			return err
		}
		if err := piece.writeTo(w, key); err != nil {
			return err
		}
	}
	return last.writeTo(w, key)
}

// writeTo streams the content of an object whose payload has passed its checksum.
func (o object) writeTo(w io.Writer, key Key) error {
	if o.Bytes < 0 || o.Bytes > pieceBytes {
		return o.damaged(errors.New("it is too large for WAL"))
	}
	return o.eachBlock(key, func(block []byte) error {
		_, err := w.Write(block)
		return err
	})
}
