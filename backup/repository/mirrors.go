package repository

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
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
	return errors.Is(err, backup.ErrNotFound) || errors.Is(err, backup.ErrDamaged) || errors.Is(err, backup.ErrWrongKey)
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

func (m *mirrors) header(ctx context.Context, name string) (h seal.Header, err error) {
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
		if err := piece.WriteContent(w, key); err != nil {
			return err
		}
	}
	return last.WriteContent(w, key)
}

const (
	// maxMends keeps a restore from waiting for the repair of a long gap, which is left to [Archive.Check].
	maxMends = 64
	// maxDetours bounds what a restore says of damage.
	maxDetours = 10
)

// setback is an archive's failure to give an object.
type setback struct {
	archive *Archive
	err     error
}

// object returns an object and the key that opens it. Damage that it meets is recorded
// where it lies, and mended if another archive has the object, as far as the reader may write.
// What it goes round is told to warn or, if that is nil, kept as a detour.
func (m *mirrors) object(ctx context.Context, name string, warn func(error)) (o seal.Object, key seal.Key, err error) {
	var setbacks []setback
	var found *Archive
	err = m.try(ctx, func(ctx context.Context, a *Archive) (err error) {
		if o, err = a.object(ctx, name); err != nil {
			setbacks = append(setbacks, setback{a, err})
			return err
		}
		found, key = a, a.repo.key
		return a.about(name, o.CheckKey(key))
	})
	for _, s := range setbacks {
		if inv := m.inventories[s.archive]; errors.Is(s.err, backup.ErrNotFound) && (inv == nil || !inv.lacks(name)) {
			continue
		}
		if errors.Is(s.err, backup.ErrDamaged) {
			m.write(ctx, s.archive, func(ctx context.Context) error { return s.archive.note(ctx, seal.Header{Name: damagedName(name)}) })
		}
		if err != nil || s.archive == found {
			continue
		}
		outcome := "it was taken from repository " + found.repo.name
		if definite(s.err) && m.write(ctx, s.archive, func(ctx context.Context) error { return s.archive.mendFrom(ctx, found, o) }) {
			outcome += ", and is now mended"
		}
		if detour := fmt.Errorf("%w; %s", s.err, outcome); warn != nil {
			warn(detour)
		} else {
			m.addDetour(detour.Error())
		}
	}
	return o, key, err
}

// write reports whether it did. An archive that has refused or kept it waiting is not written to again.
func (m *mirrors) write(ctx context.Context, a *Archive, do func(context.Context) error) bool {
	m.mu.Lock()
	m.writes[a]++
	allowed := m.writes[a] <= maxMends
	m.mu.Unlock()
	if !allowed {
		return false
	}
	// The damage may be about to end the restore.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.repo.patience)
	defer cancel()
	err := do(ctx)
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.writes[a] = maxMends
	}
	return err == nil
}

func (m *mirrors) addDetour(detours ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.detours = append(m.detours, detours...)
	m.detours = m.detours[:min(len(m.detours), maxDetours)]
}

func (m *mirrors) detoursSoFar() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.detours)
}
