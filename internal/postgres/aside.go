package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/internal/durable"
	"github.com/failoverd/failoverd/internal/wal"
)

const (
	keptMark = ".kept-"
	// asideFile holds the suffix of a move that has begun.
	asideFile   = "failoverd.aside"
	asideFormat = 1
)

// RealDir is the data directory behind any links, even if the last one leads nowhere.
func (i Instance) RealDir() string {
	const maxLinks = 8
	dir := filepath.Clean(i.DataDir)
	for range maxLinks {
		if parent, err := filepath.EvalSymlinks(filepath.Dir(dir)); err == nil {
			dir = filepath.Join(parent, filepath.Base(dir))
		}
		target, err := os.Readlink(dir)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(dir), target)
		}
		dir = filepath.Clean(target)
	}
	return dir
}

// RestoredDir is where a copy for a timeline is restored, beside the data directory.
func (i Instance) RestoredDir(timeline wal.Timeline) string {
	return fmt.Sprintf("%s.restored-%d", i.RealDir(), timeline)
}

// KeptDir is where [Instance.SetAside] puts the data at a moment.
func (i Instance) KeptDir(at time.Time) string {
	return i.RealDir() + keptMark + at.UTC().Format("20060102-150405")
}

// KeptDirs lists the data directories that have been set aside, oldest first.
func (i Instance) KeptDirs() (kept []string) {
	parent, name := filepath.Split(i.RealDir())
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name+keptMark) {
			kept = append(kept, filepath.Join(parent, entry.Name()))
		}
	}
	return kept
}

// link leads from the data directory to its log or to a tablespace.
type link struct {
	path, target string
	// inside is the target's path from the data directory, if it is in there.
	inside string
}

func (i Instance) links() (links []link, err error) {
	dir := i.RealDir()
	names, _ := fs.Glob(os.DirFS(dir), "pg_tblspc/[0-9]*")
	for _, name := range append(names, "pg_wal") {
		l := link{path: filepath.Join(dir, name)}
		if l.target, err = filepath.EvalSymlinks(l.path); errors.Is(err, fs.ErrNotExist) || l.target == l.path {
			continue
		} else if err != nil {
			return nil, err
		}
		if inside, ok := strings.CutPrefix(l.target, dir+"/"); ok {
			l.inside = inside
		}
		links = append(links, l)
	}
	return links, nil
}

// LinkedEntries names the entries of the data directory in which a tablespace or the log lies.
func (i Instance) LinkedEntries() (names []string, err error) {
	links, err := i.links()
	for _, l := range links {
		if name, _, _ := strings.Cut(l.inside, "/"); name != "" {
			names = append(names, name)
		}
	}
	return names, err
}

// CanSetAside says what would keep [Instance.SetAside] from working.
func (i Instance) CanSetAside() error {
	links, err := i.links()
	err = cmp.Or(err, canMove(i.RealDir()))
	for _, l := range links {
		if l.inside == "" {
			err = cmp.Or(err, canMove(l.target))
		}
	}
	return err
}

func canMove(dir string) error {
	var own, parent unix.Stat_t
	if err := cmp.Or(unix.Stat(dir, &own), unix.Stat(filepath.Dir(dir), &parent)); err != nil {
		return fmt.Errorf("cannot look at %s: %w", dir, err)
	}
	if own.Dev != parent.Dev {
		return fmt.Errorf("%s is a mount point, so its data cannot be kept beside it; move the data away by hand, and use a directory below the mount point from then on", dir)
	}
	if err := unix.Access(filepath.Dir(dir), unix.W_OK); err != nil {
		return fmt.Errorf("the data in %s cannot be kept beside it, since the agent may not write to %s (%w); allow that, or move the data away by hand",
			dir, filepath.Dir(dir), err)
	}
	return nil
}

// SetAside moves a stopped instance's data to a new directory beside it, which it
// returns, and leaves the data directory absent, or empty if it is a link. Each
// tablespace and a separate log go beside their own directories, and the kept
// links follow them. It must be repeated after a crash, and does nothing if there is no data.
func (i Instance) SetAside(now time.Time) (kept string, err error) {
	dir := i.RealDir()
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		if kept, err = i.moveAside(dir, now); err != nil {
			return "", err
		}
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if _, err := os.Readlink(filepath.Clean(i.DataDir)); err == nil {
		err = os.MkdirAll(dir, 0o700)
		return kept, cmp.Or(err, durable.SyncDir(filepath.Dir(dir)))
	}
	if err := unix.Rmdir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", cmp.Or(canMove(dir), err)
	}
	return kept, nil
}

// TakeOver makes a directory beside it the data directory, after [Instance.SetAside].
func (i Instance) TakeOver(restored string) error {
	// Unlike os.Rename, this replaces an empty directory.
	if err := unix.Rename(restored, i.RealDir()); err != nil {
		return fmt.Errorf("move %s to %s: %w", restored, i.RealDir(), err)
	}
	return durable.SyncDir(filepath.Dir(restored))
}

func (i Instance) moveAside(dir string, now time.Time) (string, error) {
	suffix, begun, err := durable.Load[string](filepath.Join(dir, asideFile), asideFormat)
	if err := cmp.Or(err, i.CanSetAside()); err != nil {
		return "", err
	}
	if !begun {
		for slices.Contains(i.KeptDirs(), i.KeptDir(now)) {
			now = now.Add(time.Second)
		}
		suffix = strings.TrimPrefix(i.KeptDir(now), dir)
		if err := durable.Save(filepath.Join(dir, asideFile), asideFormat, suffix); err != nil {
			return "", err
		}
	}
	links, err := i.links()
	if err != nil {
		return "", err
	}
	version, _ := os.ReadFile(filepath.Join(dir, "PG_VERSION"))
	for _, l := range links {
		if err := l.keep(suffix, strings.TrimSpace(string(version))); err != nil {
			return "", err
		}
	}
	if err := os.Rename(dir, dir+suffix); err != nil {
		return "", fmt.Errorf("cannot keep the data beside its directory; move it away by hand: %w", err)
	}
	if err := durable.SyncDir(filepath.Dir(dir)); err != nil {
		return "", err
	}
	return dir + suffix, os.Remove(filepath.Join(dir+suffix, asideFile))
}

// keep moves what is the instance's from a link's target, and then points the link there.
func (l link) keep(suffix, version string) error {
	isLog, kept := filepath.Base(l.path) == "pg_wal", l.target+suffix
	switch {
	case l.inside != "" && isLog:
		return l.point(l.inside)
	case l.inside != "":
		return l.point(filepath.Join("..", l.inside))
	case strings.HasSuffix(l.target, suffix):
		return nil
	}
	entries, err := os.ReadDir(l.target)
	err = cmp.Or(err, os.MkdirAll(kept, 0o700), durable.SyncDir(filepath.Dir(kept)))
	for _, entry := range entries {
		// Another version of PostgreSQL may share a tablespace's directory.
		if name := entry.Name(); err == nil && (isLog || strings.HasPrefix(name, "PG_"+version+"_")) {
			err = os.Rename(filepath.Join(l.target, name), filepath.Join(kept, name))
		}
	}
	if err := cmp.Or(err, durable.SyncDir(kept), durable.SyncDir(l.target)); err != nil {
		return err
	}
	return l.point(kept)
}

func (l link) point(target string) error {
	next := filepath.Join(filepath.Dir(l.path), "failoverd.link")
	if err := cmp.Or(os.RemoveAll(next), os.Symlink(target, next)); err != nil {
		return err
	}
	return cmp.Or(os.Rename(next, l.path), durable.SyncDir(filepath.Dir(l.path)))
}
