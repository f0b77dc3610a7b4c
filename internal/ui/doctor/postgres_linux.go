package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
)

const oldestPostgres = 15

func (e *exam) checkPostgres(ctx context.Context) {
	_, node, isNode := e.topology.FindNode(e.dir.Identity.Name)
	major := e.checkPrograms(ctx, node.BinDir+e.topology.Agents[e.dir.Identity.Name].BinDir)
	if isNode {
		e.checkDataDir(node, major)
		e.checkListener(ctx, "postgres", node.Postgres, isServing(node), unix.SOCK_STREAM)
	}
}

// checkPrograms returns their major version, or zero.
func (e *exam) checkPrograms(ctx context.Context, configured string) (major int) {
	const check = "postgresql"
	fix := fmt.Sprintf("install the server of PostgreSQL %d or later, in the same major version on every node, or set bin_dir",
		oldestPostgres)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var said string
	dir, err := pgbin.FindBinDir(configured)
	if err == nil {
		said, err = pgbin.Run(ctx, dir, "postgres", "--version")
	}
	if err == nil {
		_, err = fmt.Sscanf(said, "postgres (PostgreSQL) %d", &major)
	}
	switch {
	case err != nil:
		e.fail(check, fix, "%v", err)
	case major < oldestPostgres:
		e.fail(check, fix, "%s has PostgreSQL %d", dir, major)
	default:
		e.ok(check, "%s has PostgreSQL %d", dir, major)
	}
	return major
}

func (e *exam) checkDataDir(node model.Node, major int) {
	const check = "data"
	dir, owner := node.DataDir, e.daemonUser()
	name := userName(owner)
	if owner == 0 {
		name = "postgres"
	}
	if strings.HasPrefix(e.dir.Path+"/", dir+"/") {
		e.fail(check, "move the node's directory", "%s is inside data_dir, where a clone would copy its state", e.dir.Path)
	}
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		parent := nearestDir(dir)
		if mayWrite(parent, owner) {
			e.ok(check, "%s does not exist, and the agent can make it", dir)
		} else {
			e.fail(check, fmt.Sprintf("install -d -o %s -m 700 %s", name, dir), "%s does not exist, and the agent cannot make it in %s",
				dir, parent)
		}
		e.checkDisk(parent)
		return
	}
	if err == nil && info.IsDir() && owner != 0 && ownerOf(info) != owner {
		e.fail(check, fmt.Sprintf("give both directories to one user, as with: chown -R %s: %s", name, dir),
			"%s is %s's, and the node's directory is %s's", dir, userName(ownerOf(info)), userName(owner))
		return
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		e.fail(check, "make it a directory that "+name+" can reach", "%v", err)
		return
	}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return entry.Name() == "lost+found" || entry.Name() == "failoverd.copies"
	})
	text, err := os.ReadFile(filepath.Join(dir, "PG_VERSION"))
	version, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	switch {
	case len(entries) == 0:
		e.ok(check, "%s is empty, and the agent will fill it", dir)
	case err != nil && strings.HasPrefix(entries[0].Name(), "failoverd."):
		e.ok(check, "the agent has begun to fill %s", dir)
	case err != nil:
		e.fail(check, "empty it, or choose another data_dir", "%s holds %q, but no database", dir, entries[0].Name())
	case major != 0 && version != major:
		e.fail(check, "set bin_dir to the programs of the data's version", "%s is of PostgreSQL %d, and the programs of %d",
			dir, version, major)
	case info.Mode()&0o027 != 0:
		e.fail(check, "chmod 700 "+dir, "PostgreSQL refuses %s, whose mode is %04o", dir, info.Mode().Perm())
	case !postgres.Instance{DataDir: dir}.Configured():
		service, _, _ := e.topology.FindNode(e.dir.Identity.Name)
		e.warn(check, "once the agents run: drctl adopt "+string(service),
			"%s holds a database that failoverd does not run, and will leave alone", dir)
	default:
		e.ok(check, "%s holds a database of PostgreSQL %d that failoverd runs", dir, version)
	}
	e.checkDisk(dir)
}

func nearestDir(path string) string {
	if _, err := os.Stat(path); err == nil || path == filepath.Dir(path) {
		return path
	}
	return nearestDir(filepath.Dir(path))
}

// mayWrite asks the kernel if it can. For another user it goes by the mode, and gives a group the benefit of the doubt.
func mayWrite(dir string, uid int) bool {
	if uid == os.Geteuid() {
		return unix.Access(dir, unix.W_OK|unix.X_OK) == nil
	}
	info, err := os.Stat(dir)
	return err == nil && (ownerOf(info) == uid || info.Mode()&0o022 != 0)
}

// isServing reports whether the data directory's own postmaster is alive, and on the node's port.
func isServing(node model.Node) bool {
	text, _ := os.ReadFile(filepath.Join(node.DataDir, "postmaster.pid"))
	lines := strings.Split(string(text), "\n")
	if len(lines) < 4 || lines[3] != fmt.Sprint(node.Postgres.Port()) {
		return false
	}
	pid, _ := strconv.Atoi(lines[0])
	_, err := os.Stat(fmt.Sprint("/proc/", pid))
	return err == nil
}
