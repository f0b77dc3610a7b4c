package pgbackrest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/failoverd/failoverd/backup"
)

const (
	// workDir holds all that pgbackrest writes, until the backup is moved out of it.
	workDir = "failoverd.pgbackrest"
	// tablespacesDir is where the links in a copy's pg_tblspc lead.
	tablespacesDir = "failoverd.tablespaces"
)

// confined undoes the settings of a stanza that would send a restore to another
// host, through links to the original's files, or leave databases out.
var confined = []string{
	"--type=none", "--no-delta", "--no-link-all", "--reset-link-map", "--reset-tablespace-map-all", "--reset-pg1-host",
	"--reset-db-include", "--reset-db-exclude", "--reset-recovery-option", "--reset-archive-mode",
	"--log-level-file=off", "--log-level-console=detail",
}

func (p *plan) Extract(ctx context.Context, dir string, options backup.ExtractOptions) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, workDir, "data"), 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	set, err := p.stanza.set(ctx, p.base)
	if err != nil {
		return err
	}
	var tablespaces []string
	for _, tablespace := range set.Tablespace {
		tablespaces = append(tablespaces, fmt.Sprint(tablespace.OID))
	}
	if err := p.runRestore(ctx, dir, tablespaces, options); err != nil {
		return err
	}
	if err := moveUp(root, tablespaces); err != nil || options.Owner == nil {
		return err
	}
	return fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		return cmp.Or(err, root.Lchown(name, options.Owner.UID, options.Owner.GID))
	})
}

func (p *plan) runRestore(ctx context.Context, dir string, tablespaces []string, options backup.ExtractOptions) error {
	work := filepath.Join(dir, workDir)
	args := append(slices.Clone(confined), "--set="+string(p.base.ID), p.base.database.option(),
		"--process-max="+strconv.Itoa(cmp.Or(options.Workers, runtime.GOMAXPROCS(0))), "--pg1-path="+filepath.Join(work, "data"),
		// A restore empties the stanza's spool, which the live database is using.
		"--spool-path="+filepath.Join(work, "spool"), "--lock-path="+filepath.Join(work, "lock"))
	for _, oid := range tablespaces {
		args = append(args, "--tablespace-map="+oid+"="+filepath.Join(dir, tablespacesDir, oid))
	}
	if len(tablespaces) == 0 {
		args = append(args, "--reset-tablespace-map")
	}
	restore := p.stanza.command(ctx, "restore", args...)
	var done int64
	return restore.run(ctx, func(log io.Reader) error {
		return followLog(log, func(share float64) error {
			step := max(0, int64(share*float64(p.base.Bytes))-done)
			done += step
			if options.Progress != nil {
				options.Progress(step)
			}
			if options.Throttle == nil || step == 0 {
				return nil
			}
			// pgBackRest has no limit of its own, so it is paused after each file.
			_ = restore.signal(syscall.SIGSTOP)
			defer func() { _ = restore.signal(syscall.SIGCONT) }()
			return options.Throttle(ctx, int(step))
		})
	})
}

// moveUp makes root the data directory, with links that survive a move.
func moveUp(root *os.Root, tablespaces []string) error {
	data := path.Join(workDir, "data")
	entries, err := fs.ReadDir(root.FS(), data)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		// An agent's files describe one node's place in the cluster.
		if !strings.HasPrefix(entry.Name(), "failoverd.") {
			err = errors.Join(err, root.Rename(path.Join(data, entry.Name()), entry.Name()))
		}
	}
	for _, oid := range tablespaces {
		link := path.Join("pg_tblspc", oid)
		err = errors.Join(err, root.Remove(link), root.Symlink(path.Join("..", tablespacesDir, oid), link))
	}
	return errors.Join(err, root.RemoveAll(workDir))
}
