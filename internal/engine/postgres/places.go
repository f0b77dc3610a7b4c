package postgres

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/platform/disk"
)

const (
	keptMark       = ".kept-"
	restoredMark   = ".restored-"
	tablespaceMark = ".tablespace-"

	// copiesDir, in a directory that cannot be renamed, holds what would otherwise lie beside it.
	copiesDir = "failoverd.copies"
	// insideStem begins the names there. It makes pg_basebackup, pg_rewind and pgBackRest leave them out of a copy.
	insideStem = copiesDir + "/pgsql_tmp"

	// LogEntry is the entry of a data directory that holds the log, or leads to it.
	LogEntry = "pg_wal"
	// TablespaceEntry, before an OID, is that of a tablespace.
	TablespaceEntry = "pg_tblspc/"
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
		dir = filepath.Clean(disk.Resolve(filepath.Dir(dir), target))
	}
	return dir
}

func isThere(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func holdsCopies(dir string) bool {
	entries, _ := os.ReadDir(filepath.Join(dir, copiesDir))
	return len(entries) > 0
}

// staysPut reports whether a directory cannot be renamed, nor have another made beside it on its volume.
func staysPut(dir string) bool {
	return isThere(dir) && (holdsCopies(dir) || disk.IsMountPoint(dir) || unix.Access(filepath.Dir(dir), unix.W_OK) != nil)
}

// stem begins the path of each other copy of a directory, which is always on the same volume.
func stem(dir string) string {
	if staysPut(dir) {
		return filepath.Join(dir, insideStem)
	}
	return dir
}

// unstem returns the directory that a path with a mark is a copy of.
func unstem(path, mark string) (dir string, marked bool) {
	at := strings.LastIndex(path, mark)
	if at < 0 || strings.Contains(path[at:], "/") {
		return "", false
	}
	return strings.TrimSuffix(path[:at], "/"+insideStem), true
}

// Stems are the paths with which those of the instance's kept and restored directories may begin.
func (i Instance) Stems() []string {
	return []string{i.RealDir(), filepath.Join(i.RealDir(), insideStem)}
}

// RestoredDir is where a copy for a timeline is restored.
func (i Instance) RestoredDir(timeline wal.Timeline) string { return Staging(i.RealDir(), timeline) }

// Staging is where a restore for a timeline puts what is to take the place of a directory's content.
func Staging(dir string, timeline wal.Timeline) string {
	return fmt.Sprintf("%s%s%d", stem(dir), restoredMark, timeline)
}

func keptSuffix(at time.Time) string { return keptMark + at.UTC().Format("20060102-150405") }

// KeptDir is where [Instance.SetAside] puts the data at a moment.
func (i Instance) KeptDir(at time.Time) string { return stem(i.RealDir()) + keptSuffix(at) }

// KeptDirs lists the data directories that have been set aside, oldest first.
func (i Instance) KeptDirs() (kept []string) {
	for _, stem := range i.Stems() {
		parent, name := filepath.Split(stem)
		entries, _ := os.ReadDir(parent)
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), name+keptMark) {
				kept = append(kept, filepath.Join(parent, entry.Name()))
			}
		}
	}
	return kept
}

// HoldsCopies names a directory of the instance's that has other copies inside it, or nothing.
func (i Instance) HoldsCopies() string {
	dirs := i.roots()
	if at := slices.IndexFunc(dirs, holdsCopies); at >= 0 {
		return filepath.Join(dirs[at], copiesDir)
	}
	return ""
}

// Homes returns the directories outside the data directory that hold the log and the tablespaces, by their entries.
func (i Instance) Homes() map[string]string {
	homes := map[string]string{}
	links, _ := i.links()
	for _, l := range links {
		if l.inside == "" {
			homes[l.name] = l.target
		}
	}
	return homes
}

// roots are the data directory and the homes.
func (i Instance) roots() []string {
	return slices.AppendSeq([]string{i.RealDir()}, maps.Values(i.Homes()))
}

// formerHomes are those of the data that was last set aside.
func (i Instance) formerHomes() map[string]string {
	homes := map[string]string{}
	if kept := i.KeptDirs(); len(kept) > 0 {
		for name, target := range (Instance{DataDir: kept[len(kept)-1]}).Homes() {
			if home, marked := unstem(target, keptMark); marked {
				homes[name] = home
			}
		}
	}
	return homes
}

// NewHome chooses the directory for an entry that the instance does not have: the wished one, else the one that
// it had before. Failing that, a tablespace goes beside the data directory, and the log has none.
func (i Instance) NewHome(entry, wished string) string {
	if insidePath(i.RealDir(), Instance{DataDir: wished}.RealDir()) != "" {
		wished = "" // It would be set aside with the data.
	}
	if home := cmp.Or(wished, i.formerHomes()[entry]); home != "" {
		return vacant(home)
	} else if oid, found := strings.CutPrefix(entry, TablespaceEntry); found {
		return vacant(stem(i.RealDir()) + tablespaceMark + oid)
	}
	return ""
}

// OtherVolumes returns the size of each tablespace that is not on the volume of the data directory, by its entry.
func (i Instance) OtherVolumes() map[string]int64 {
	sizes := map[string]int64{}
	for name, home := range i.Homes() {
		if name != LogEntry && disk.VolumeOf(home) != disk.VolumeOf(i.RealDir()) {
			sizes[name] = dataSize(home)
		}
	}
	return sizes
}

// CheckRoom says which volume, if any, lacks the room for a second copy of the instance's data.
func (i Instance) CheckRoom() error {
	needs := map[string]int64{disk.VolumeOf(i.RealDir()): dataSize(i.RealDir())}
	for name, home := range i.Homes() {
		if name != LogEntry {
			needs[disk.VolumeOf(home)] += dataSize(home)
		}
	}
	for volume, need := range needs {
		if free, err := disk.FreeSpace(volume); err != nil {
			return fmt.Errorf("cannot read the free space of %s: %w", volume, err)
		} else if free < need {
			return fmt.Errorf("%s has %d MiB free, and a second copy of its data takes about %d MiB", volume, free>>20, need>>20)
		}
	}
	return nil
}

// dataSize leaves out the log, and the copies that a directory holds.
func dataSize(dir string) int64 { return disk.Measure(dir, copiesDir, LogEntry).Length }

// Volumes lists the mount points, other than the root, on which the instance's data, log and tablespaces lie.
func (i Instance) Volumes() (volumes []string) {
	for _, dir := range i.roots() {
		if volume := disk.VolumeOf(dir); volume != filepath.Dir(volume) {
			volumes = append(volumes, volume)
		}
	}
	slices.Sort(volumes)
	return slices.Compact(volumes)
}
