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

	"github.com/failoverd/failoverd/internal/platform/disk"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const (
	// asideFile holds the suffix of a move that has begun.
	asideFile   = "failoverd.aside"
	asideFormat = 1
)

// link leads from the data directory to its log or to a tablespace.
type link struct {
	// name is the entry, from the data directory.
	name, path, target string
	// inside is the target's path from the data directory, if it is in there.
	inside string
}

// movableEntries are those that may lead out of the data directory.
func (i Instance) movableEntries() []string {
	names, _ := fs.Glob(os.DirFS(i.RealDir()), TablespaceEntry+"[0-9]*")
	return append(names, LogEntry)
}

func (i Instance) links() (links []link, err error) {
	dir := i.RealDir()
	for _, name := range i.movableEntries() {
		l := link{name: name, path: filepath.Join(dir, name)}
		if l.target, err = filepath.EvalSymlinks(l.path); errors.Is(err, fs.ErrNotExist) || l.target == l.path {
			continue
		} else if err != nil {
			return nil, err
		}
		l.inside = insidePath(dir, l.target)
		links = append(links, l)
	}
	return links, nil
}

// insidePath returns the way from a data directory to a path that moves with its data, or nothing.
func insidePath(dir, path string) string {
	if inside, ok := strings.CutPrefix(path, dir+"/"); ok && !strings.HasPrefix(inside, copiesDir+"/") {
		return inside
	}
	return ""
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
	dir := i.RealDir()
	links, err := i.links()
	err = cmp.Or(err, canKeep(dir))
	for _, l := range links {
		if l.inside == "" {
			err = cmp.Or(err, canKeep(l.target))
		}
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); err == nil && entry.IsDir() && disk.IsMountPoint(path) {
			err = fmt.Errorf("%s is a mount point inside data_dir, and cannot be moved; mount it elsewhere, and put a link there", path)
		}
	}
	return err
}

func canKeep(dir string) error {
	if _, err := os.Stat(dir); err != nil {
		return err
	} else if err := unix.Access(dir, unix.W_OK); err != nil && staysPut(dir) {
		return fmt.Errorf("the data in %s cannot be kept, since the agent may not write there (%w); allow that", dir, err)
	}
	return nil
}

// SetAside moves a stopped instance's data to a new directory, which it returns. That lies beside the data directory, or
// in it if that cannot be renamed. It leaves the data directory absent or empty. Each tablespace and a separate log are
// kept likewise, and the kept links follow them. It must be repeated after a crash, and does nothing if there is no data.
func (i Instance) SetAside(now time.Time) (kept string, err error) {
	dir := i.RealDir()
	if staysPut(dir) {
		if empty, err := i.Empty(); err != nil || empty {
			return "", err
		}
		return i.moveAside(dir, now)
	}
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
		return "", fmt.Errorf("cannot remove the empty %s: %w", dir, err)
	}
	return kept, nil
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
		suffix = keptSuffix(now)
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
	kept := stem(dir) + suffix
	if staysPut(dir) {
		if err := cmp.Or(os.MkdirAll(kept, 0o700), durable.SyncDir(filepath.Dir(kept)), durable.SyncDir(dir)); err != nil {
			return "", err
		}
		return kept, i.finishAside()
	}
	if err := os.Rename(dir, kept); err != nil {
		return "", fmt.Errorf("cannot keep the data beside its directory; move it away by hand: %w", err)
	}
	if err := durable.SyncDir(filepath.Dir(dir)); err != nil {
		return "", err
	}
	return kept, os.Remove(filepath.Join(kept, asideFile))
}

// finishAside moves the data, entry by entry, into a kept directory that has been made for it inside the data directory.
func (i Instance) finishAside() error {
	if !isThere(i.Path(asideFile)) {
		return nil
	}
	suffix, _, err := durable.Load[string](i.Path(asideFile), asideFormat)
	kept := i.Path(insideStem) + suffix
	if err != nil || !isThere(kept) {
		return err
	}
	// PostgreSQL does not start without PG_VERSION, so that goes first.
	for _, moves := range []func(string) bool{
		func(name string) bool { return name == "PG_VERSION" }, func(name string) bool { return name != asideFile },
	} {
		if err := moveEntries(i.DataDir, kept, moves); err != nil {
			return err
		}
	}
	return cmp.Or(os.Remove(i.Path(asideFile)), durable.SyncDir(i.DataDir))
}

// moveEntries leaves what belongs to the volume, and the other copies on it.
func moveEntries(from, to string, moves func(name string) bool) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		if name := entry.Name(); err == nil && name != copiesDir && name != "lost+found" && moves(name) {
			err = os.Rename(filepath.Join(from, name), filepath.Join(to, name))
		}
	}
	return cmp.Or(err, durable.SyncDir(to), durable.SyncDir(from))
}

// keep moves what is the instance's from a link's target, and then points the link there.
func (l link) keep(suffix, version string) error {
	switch {
	case l.inside != "" && l.name == LogEntry:
		return l.point(l.inside)
	case l.inside != "":
		return l.point(filepath.Join("..", l.inside))
	case strings.HasSuffix(l.target, suffix):
		return nil
	}
	// Another version of PostgreSQL may share a tablespace's directory.
	return l.moveTo(stem(l.target)+suffix, func(name string) bool {
		return l.name == LogEntry || strings.HasPrefix(name, "PG_"+version+"_")
	})
}

func (l link) moveTo(dir string, moves func(name string) bool) error {
	info, err := os.Stat(l.target)
	if err != nil {
		return err
	}
	if err := cmp.Or(os.MkdirAll(dir, info.Mode().Perm()&0o750|0o700), durable.SyncDir(filepath.Dir(dir))); err != nil {
		return err
	}
	if err := moveEntries(l.target, dir, moves); err != nil {
		return err
	}
	return l.point(dir)
}

func (l link) point(target string) error {
	next := filepath.Join(filepath.Dir(l.path), "failoverd.link")
	if err := cmp.Or(os.RemoveAll(next), os.Symlink(target, next)); err != nil {
		return err
	}
	return cmp.Or(os.Rename(next, l.path), durable.SyncDir(filepath.Dir(l.path)))
}
