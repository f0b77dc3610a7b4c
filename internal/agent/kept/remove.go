package kept

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

func within(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

// Check says why the directory may not be removed. The others are data directories, and whatever else must stay.
func (d Dir) Check(others []string) error {
	if pid := postgres.Postmaster(d.place()); pid != 0 {
		return fmt.Errorf("PostgreSQL runs on %s, as process %d; stop it first", d.Path, pid)
	}
	mounts, err := mountPoints()
	if err != nil {
		return fmt.Errorf("cannot tell whether something is mounted in %s: %w", d.Path, err)
	}
	for _, tree := range d.trees() {
		for _, other := range others {
			for _, used := range append(links(other), other) {
				if passesThrough(used, tree) {
					return fmt.Errorf("%s is in use: %s leads into %s", d.Path, used, tree)
				}
			}
		}
		for _, mount := range mounts {
			if within(mount, tree) {
				return fmt.Errorf("%s is a mount point; unmount it before %s is removed", mount, d.Path)
			}
		}
	}
	return nil
}

// passesThrough reports whether the way to a path enters a directory, even if a link there leads out again.
func passesThrough(path, dir string) bool {
	const maxLinks = 40
	at, rest := "/", strings.Split(path, "/")
	for followed := 0; len(rest) > 0 && followed < maxLinks; {
		next := filepath.Join(at, rest[0])
		if rest = rest[1:]; within(next, dir) {
			return true
		}
		target, notLink := os.Readlink(next)
		if notLink != nil {
			at = next
			continue
		}
		if filepath.IsAbs(target) {
			at = "/"
		}
		followed, rest = followed+1, append(strings.Split(target, "/"), rest...)
	}
	return false
}

var mountTable = "/proc/self/mountinfo"

func mountPoints() (points []string, err error) {
	table, err := os.ReadFile(mountTable)
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, " "); len(fields) > 4 {
			points = append(points, unescape.Replace(fields[4]))
		}
	}
	return points, err
}

// MarkForRemoval marks the directory for [Dir.Delete], at once and for good.
func (d Dir) MarkForRemoval() error {
	if d.Removing {
		return nil
	}
	return cmp.Or(os.Rename(d.Path, d.Path+removingMark), durable.SyncDir(filepath.Dir(d.Path)))
}

// Delete removes a directory that is marked for that, which may take long. It can be repeated after a crash.
func (d Dir) Delete(ctx context.Context, others []string) error {
	if !d.Removing {
		return fmt.Errorf("nobody has asked for %s to be removed", d.Path)
	}
	if err := d.Check(others); err != nil {
		return err
	}
	for _, tree := range d.trees() {
		if err := removeTree(ctx, tree); err != nil {
			return err
		}
	}
	return nil
}

// removeTree follows no link, and unlike [os.RemoveAll] lets an agent stop in the middle of a terabyte.
func removeTree(ctx context.Context, tree string) error {
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close()
	// What this leaves, such as a name that is not UTF-8, goes afterwards.
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, unread error) error {
		if unread == nil && entry.Type().IsRegular() {
			_ = root.Remove(name)
		}
		return ctx.Err()
	})
	if err := ctx.Err(); err != nil {
		return err
	}
	return os.RemoveAll(tree)
}
