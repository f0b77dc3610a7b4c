// Package datadir says which files of a running PostgreSQL server belong in a
// base backup.
package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ControlFile must be copied after everything else, so [Layout.Walk] leaves it out.
const ControlFile = "global/pg_control"

// Layout says where a server keeps its files.
type Layout struct {
	DataDir, ConfigFile, HBAFile, IdentFile string
	// VersionDir is this server's directory in each tablespace, such as
	// PG_15_202209061. Others there belong to other servers.
	VersionDir string
}

// Entry is a file or directory to copy.
type Entry struct {
	// Name is its path below the data directory.
	Name string
	Dir  bool
	Size int64
}

var (
	// emptied are the directories whose content a server makes anew.
	emptied = []string{"pg_wal", "pg_dynshmem", "pg_notify", "pg_replslot", "pg_serial", "pg_snapshots", "pg_stat_tmp", "pg_subtrans"}
	omitted = []string{
		ControlFile, mainConfig, hbaConfig, identConfig,
		"postmaster.pid", "postmaster.opts", "standby.signal", "recovery.signal", "backup_label", "backup_label.old",
		"backup_manifest", "tablespace_map", "postgresql.auto.conf.tmp", "current_logfiles.tmp",
	}
	databaseDir  = regexp.MustCompile(`^(base|pg_tblspc/\d+/[^/]+)/\d+$`)
	relationFile = regexp.MustCompile(`^(t\d+_)?(\d+)(?:_(fsm|vm|init))?(?:\.\d+)?$`)
)

// Walk visits what a backup needs, but for [ControlFile] and [Layout.Configuration].
// It follows symbolic links, and passes over what vanishes meanwhile: replay
// would remove that anyway.
func (l Layout) Walk(visit func(Entry) error) error {
	root, err := os.Stat(l.DataDir)
	if err != nil {
		return fmt.Errorf("a backup must run on the database's own host, as a user who can read its files: %w", err)
	}
	return l.walk(".", []fs.FileInfo{root}, visit)
}

func (l Layout) walk(dir string, ancestors []fs.FileInfo, visit func(Entry) error) error {
	needless, err := l.needlessRelations(dir)
	if err != nil {
		return err
	}
	return l.eachName(dir, func(base string) error {
		name := path.Join(dir, base)
		if l.excluded(dir, base, name) || needless(base) {
			return nil
		}
		if slices.Contains(emptied, name) {
			return visit(Entry{Name: name, Dir: true})
		}
		info, err := os.Stat(filepath.Join(l.DataDir, name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			if target, err := os.Readlink(filepath.Join(l.DataDir, name)); err == nil && dir == "pg_tblspc" {
				return fmt.Errorf("tablespace %s is at %s, which does not exist; mount it, or drop the tablespace", base, target)
			}
			return nil
		case err != nil:
			return err
		case info.Mode().IsRegular():
			return visit(Entry{Name: name, Size: info.Size()})
		case !info.IsDir() || slices.ContainsFunc(ancestors, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
			return nil
		}
		if err := visit(Entry{Name: name, Dir: true}); err != nil {
			return err
		}
		return l.walk(name, append(ancestors, info), visit)
	})
}

func (l Layout) excluded(dir, base, name string) bool {
	return slices.Contains(omitted, name) || strings.HasPrefix(name, "failoverd.") ||
		base == "lost+found" || strings.HasPrefix(base, "pgsql_tmp") || strings.HasPrefix(base, "pg_internal.init") ||
		path.Dir(dir) == "pg_tblspc" && base != l.VersionDir
}

// needlessRelations returns a test for the files in dir that recovery discards:
// those of temporary relations, and all but the init fork of unlogged ones.
func (l Layout) needlessRelations(dir string) (func(base string) bool, error) {
	if !databaseDir.MatchString(dir) {
		return func(string) bool { return false }, nil
	}
	unlogged := map[string]bool{}
	err := l.eachName(dir, func(base string) error {
		if relation, found := strings.CutSuffix(base, "_init"); found {
			unlogged[relation] = true
		}
		return nil
	})
	return func(base string) bool {
		parts := relationFile.FindStringSubmatch(base)
		return parts != nil && (parts[1] != "" || unlogged[parts[2]] && parts[3] != "init")
	}, err
}

// eachName reads a directory in batches, as one may hold millions of files.
func (l Layout) eachName(dir string, visit func(base string) error) error {
	file, err := os.Open(filepath.Join(l.DataDir, dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	for {
		names, err := file.Readdirnames(1024)
		if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if err := visit(name); err != nil {
				return err
			}
		}
	}
}

// Control reads [ControlFile]. The server overwrites it in place, so a read counts
// only if the next one agrees.
func (l Layout) Control() ([]byte, error) {
	path := filepath.Join(l.DataDir, ControlFile)
	var last []byte
	for range 100 {
		content, err := os.ReadFile(path)
		if err != nil || last != nil && slices.Equal(content, last) {
			return content, err
		}
		last = content
	}
	return nil, fmt.Errorf("%s changed on each of 100 reads", path)
}
