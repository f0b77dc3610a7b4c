// Package kept lists, measures and removes the data directories that a node has set aside.
package kept

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/disk"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const (
	originFile   = "failoverd.kept"
	originFormat = 1
	// removingMark ends the name of a directory that is being deleted, so that nobody takes what is left for a database.
	removingMark = ".removing"
)

// ours matches all that may follow the data directory's name. What a person has renamed is no longer ours.
var ours = regexp.MustCompile(`^(\.kept-(\d{8}-\d{6})|\.restored-\d+)(` + regexp.QuoteMeta(removingMark) + `)?$`)

// origin names its directory, since a person may put that back to use.
type origin struct {
	Name string `json:"name"`
	model.KeptOrigin
}

// Note records in a directory that has just been set aside what is known of it.
func Note(path string, known model.KeptOrigin) error {
	return durable.Save(filepath.Join(path, originFile), originFormat, origin{filepath.Base(path), known})
}

// Dir is a directory beside the live one, or inside it.
type Dir struct {
	// Path is where it was set aside, also once it is being removed.
	Path     string
	Since    time.Time
	Removing bool
	// Restored is set for the copy of a restore that has not taken the live one's place.
	Restored bool
	suffix   string
}

// List returns an instance's kept directories. It leaves out links, and whatever has a name that failoverd does not give.
func List(live postgres.Instance) (dirs []Dir) {
	for _, stem := range live.Stems() {
		dirs = append(dirs, listFrom(stem)...)
	}
	return dirs
}

func listFrom(stem string) (dirs []Dir) {
	parent, name := filepath.Split(stem)
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		rest, beside := strings.CutPrefix(entry.Name(), name)
		parts := ours.FindStringSubmatch(rest)
		if !beside || parts == nil || !entry.IsDir() {
			continue
		}
		dir := Dir{Path: filepath.Join(parent, name+parts[1]), suffix: parts[1], Restored: parts[2] == "", Removing: parts[3] != ""}
		if since, err := time.Parse("20060102-150405", parts[2]); err == nil {
			dir.Since = since
		} else if info, err := entry.Info(); err == nil {
			dir.Since = info.ModTime().UTC().Truncate(time.Second)
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

// place is where the directory is now.
func (d Dir) place() string {
	if d.Removing {
		return d.Path + removingMark
	}
	return d.Path
}

// Origin returns what is known of the directory. Of one that an earlier release set aside, nothing is.
func (d Dir) Origin() model.KeptOrigin {
	if d.Restored {
		return model.KeptOrigin{Why: "a restore has not finished", Counted: true}
	}
	noted, _, err := durable.Load[origin](filepath.Join(d.place(), originFile), originFormat)
	if err != nil || noted.Name != filepath.Base(d.Path) {
		return model.KeptOrigin{}
	}
	return noted.KeptOrigin
}

// links returns the places in a data directory from which a link may lead to its log or a tablespace.
func links(dataDir string) []string {
	found := []string{filepath.Join(dataDir, "pg_wal")}
	entries, _ := os.ReadDir(filepath.Join(dataDir, "pg_tblspc"))
	for _, entry := range entries {
		found = append(found, filepath.Join(dataDir, "pg_tblspc", entry.Name()))
	}
	return found
}

// trees returns the directory last, after the tablespaces and the log that were set aside with it.
// Those end in the same suffix, and are reached through no further link. No other link is followed.
func (d Dir) trees() (trees []string) {
	for _, link := range links(d.place()) {
		target, _ := os.Readlink(link)
		if !filepath.IsAbs(target) || !strings.HasSuffix(target, d.suffix) || resolved(target) != target {
			continue
		}
		// Another node of the host may have set its data aside in the same second.
		_, notData := os.Lstat(filepath.Join(target, "PG_VERSION"))
		if info, err := os.Lstat(target); err == nil && info.IsDir() && notData != nil {
			trees = append(trees, target)
		}
	}
	return append(trees, d.place())
}

// resolved returns a path with no link in it, or nothing if it leads nowhere.
func resolved(path string) string {
	plain, _ := filepath.EvalSymlinks(path)
	return plain
}

// Size is the room that the directory takes on disk.
func (d Dir) Size() (bytes int64) {
	for _, tree := range d.trees() {
		bytes += disk.Measure(tree).Allocated
	}
	return bytes
}
