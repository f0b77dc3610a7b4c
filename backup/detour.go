package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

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
func (m *mirrors) object(ctx context.Context, name string, warn func(error)) (o object, key Key, err error) {
	var setbacks []setback
	var found *Archive
	err = m.try(ctx, func(ctx context.Context, a *Archive) (err error) {
		if o, err = a.object(ctx, name); err != nil {
			setbacks = append(setbacks, setback{a, err})
			return err
		}
		found, key = a, a.repo.key
		return a.about(name, o.checkKey(key))
	})
	for _, s := range setbacks {
		if inv := m.inventories[s.archive]; errors.Is(s.err, ErrNotFound) && (inv == nil || !inv.lacks(name)) {
			continue
		}
		if errors.Is(s.err, ErrDamaged) {
			m.write(ctx, s.archive, func(ctx context.Context) error { return s.archive.note(ctx, header{Name: damagedName(name)}) })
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
