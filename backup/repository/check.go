package repository

import (
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
)

// CheckOptions says where [Archive.Check] may find what the archive lacks. Every field is optional.
type CheckOptions struct {
	Lineage backup.Lineage
	// WALDir is the pg_wal of a running server of the same database.
	WALDir string
	// Others are the database's archives in other repositories.
	Others []*Archive
}

// Checked is what [Archive.Check] left.
type Checked struct {
	backup.Catalog
	// Mended names the objects that were damaged or missing, and no longer are.
	Mended []string
	// Untested is set if no backup has passed a restore test, or the last to pass has lost its manifest.
	// In the second case, expiry keeps all the WAL until another has passed.
	Untested bool
}

// Check sees that every object is there, has its size and is under the archive's key.
// It mends what it can, and records the rest for every later reader. It needs only
// the public key. It reads the headers of what has changed since the last check, and
// all of an object in which a restore has met damage.
func (a *Archive) Check(ctx context.Context, options CheckOptions) (checked Checked, err error) {
	if err := a.Claim(ctx); err != nil {
		return checked, err
	}
	m := &mender{archive: a, CheckOptions: options, tried: map[string]bool{}}
	// A manifest or a history file that is mended may show more to mend.
	for {
		inv, err := a.inventory(ctx, true)
		if err != nil {
			return checked, err
		}
		for _, b := range inv.backups {
			if _, err := inv.examiner.parts(ctx, b.Manifest); err != nil && !definite(err) {
				return checked, err
			}
		}
		mended := m.mendAll(ctx, inv)
		if checked.Mended = append(checked.Mended, mended...); len(mended) > 0 {
			continue
		}
		if err := inv.examiner.record(ctx); err != nil {
			return checked, err
		}
		checked.Catalog, err = a.Catalog(ctx, options.Lineage)
		checked.Untested = inv.untested(checked.Backups)
		return checked, err
	}
}

func (inv *inventory) untested(usable []backup.Backup) bool {
	var last backup.ID
	for _, b := range usable {
		if b.Verified {
			last = max(last, b.ID)
		}
	}
	for id := range inv.damaged {
		if inv.testedAfter(id, last) {
			return true
		}
	}
	return last == ""
}

// record leaves a note for each flaw and each clean folder, and removes the notes that no longer hold.
func (e *examiner) record(ctx context.Context) error {
	holds := map[string]bool{}
	for _, note := range e.clean {
		holds[note] = true
	}
	for name, flaw := range e.flaws {
		// Every reader sees another's key in the header.
		holds[damagedName(name)] = !errors.Is(flaw, backup.ErrWrongKey)
	}
	for note, held := range holds {
		if held && !e.notes[note] {
			if err := e.archive.note(ctx, seal.Header{Name: note}); err != nil {
				return err
			}
		}
	}
	var stale []backup.Object
	for note := range e.notes {
		if !holds[note] && (strings.HasPrefix(note, damagedPrefix) || strings.HasPrefix(note, checkedPrefix)) {
			stale = append(stale, backup.Object{Key: note})
		}
	}
	_, err := (&expiry{archive: e.archive}).remove(ctx, stale)
	return err
}

type mender struct {
	CheckOptions
	archive *Archive
	tried   map[string]bool
}

// mendAll returns the objects that it has mended. The catalog tells of the others.
func (m *mender) mendAll(ctx context.Context, inv *inventory) (mended []string) {
	wanted := slices.Collect(maps.Keys(inv.examiner.flaws))
	for id := range inv.damaged {
		wanted = append(wanted, manifestName(id))
	}
	for timeline := range inv.written() {
		if _, archived := inv.files[timeline.HistoryFile()]; !archived && timeline > 1 {
			wanted = append(wanted, walName(timeline.HistoryFile()))
		}
	}
	if c, err := newChain(ctx, inv, newMirrors(m.archive), m.Lineage); err == nil {
		wanted = append(wanted, m.forHoles(ctx, c)...)
	}
	slices.Sort(wanted)
	for _, name := range wanted {
		if !m.tried[name] && m.mend(ctx, name) {
			mended = append(mended, name)
		}
		m.tried[name] = true
	}
	return mended
}

// forHoles names the missing segments that are to be had somewhere.
func (m *mender) forHoles(ctx context.Context, c *chain) (names []string) {
	holes := c.Holes()
	if len(holes) == 0 {
		return nil
	}
	consider := func(file string) {
		n, found := c.Number(file)
		if found && slices.ContainsFunc(holes, func(r backup.SegmentRun) bool { return r.First <= n && n <= r.Last }) {
			names = append(names, walName(file))
		}
	}
	entries, _ := os.ReadDir(m.WALDir)
	for _, entry := range entries {
		consider(entry.Name())
	}
	m.ask(ctx, func(ctx context.Context, other *Archive) error {
		objects, err := other.list(ctx, walFolder)
		for _, o := range objects {
			consider(path.Base(originalName(o.Key)))
		}
		// Each may have a different part of a hole.
		if err == nil {
			return backup.ErrNotFound
		}
		return err
	})
	return names
}

func (m *mender) mend(ctx context.Context, name string) bool {
	file := path.Base(name)
	if m.WALDir != "" && checkWALName(file) == nil && m.archive.push(ctx, filepath.Join(m.WALDir, file), true) == nil {
		return true
	}
	var mended bool
	m.ask(ctx, func(turn context.Context, other *Archive) error {
		o, err := other.object(turn, name)
		if err == nil {
			mended = m.archive.mendFrom(ctx, other, o) == nil
		}
		return err
	})
	return mended
}

// ask calls the other archives until one succeeds. One that is down is not asked again.
func (m *mender) ask(ctx context.Context, call func(context.Context, *Archive) error) {
	for _, other := range m.Others {
		turn, cancel := context.WithTimeout(ctx, 3*other.repo.patience)
		err := call(turn, other)
		if cancel(); err == nil {
			return
		} else if !definite(err) {
			m.Others = slices.DeleteFunc(slices.Clone(m.Others), func(a *Archive) bool { return a == other })
		}
	}
}
