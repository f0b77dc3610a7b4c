package repository

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
)

// tablespacesDir holds a restored copy's tablespaces, where the links in pg_tblspc
// lead. PostgreSQL's recovery insists on links there.
const tablespacesDir = "failoverd.tablespaces"

func (p *plan) Extract(ctx context.Context, dir string, options backup.ExtractOptions) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	x := &extraction{ExtractOptions: options, root: root, made: map[string]bool{".": true}}
	defer x.closeElsewhere()
	if err := errors.Join(x.own("."), x.openElsewhere()); err != nil {
		return err
	}
	workers := seal.WorkerCount(options.Workers)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	// Neighbouring parts tend to hold the same file, and writers of one file take
	// turns in the kernel. So the parts in progress are far apart.
	stride := (p.parts + workers - 1) / workers
	for i := range stride * workers {
		if n := i%workers*stride + i/workers; n < p.parts {
			group.Go(func() error { return x.unpack(ctx, p.from, PartName(p.summary.Backup.ID, n)) })
		}
	}
	if err := group.Wait(); errors.Is(err, backup.ErrDamaged) {
		return fmt.Errorf("extracting backup %s: %w; restore again to start from an older backup, "+
			"and first move that object away if you may not write to the repository", p.summary.Backup.ID, err)
	} else if err != nil {
		return fmt.Errorf("extracting backup %s: %w", p.summary.Backup.ID, err)
	}
	return nil
}

// extraction writes extents, in any order, and cannot write outside root.
type extraction struct {
	backup.ExtractOptions
	root *os.Root
	// elsewhere are those of [ExtractOptions.Tablespaces].
	elsewhere map[string]*extraction

	mu   sync.Mutex
	made map[string]bool
}

func (x *extraction) unpack(ctx context.Context, from *mirrors, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	part, key, err := from.object(ctx, name, x.Warn)
	if err != nil {
		return err
	}
	return part.EachBlock(key, func(block []byte) error {
		for len(block) > 0 {
			e, rest, err := seal.NextExtent(block)
			if err != nil {
				return part.Damaged(err)
			}
			if err := x.write(ctx, e); err != nil {
				return err
			}
			block = rest
		}
		return ctx.Err()
	})
}

func (x *extraction) write(ctx context.Context, e seal.Extent) error {
	if inside, found := strings.CutPrefix(e.Name, "pg_tblspc/"); found && strings.Contains(inside, "/") {
		if oid, name, _ := strings.Cut(inside, "/"); x.elsewhere[oid] != nil {
			return x.writeElsewhere(ctx, oid, name, e)
		}
		e.Name = tablespacesDir + "/" + inside
	}
	x.mu.Lock()
	err := x.mkdir(path.Dir(e.Name))
	x.mu.Unlock()
	if err != nil || strings.HasSuffix(e.Name, "/") {
		return err
	}
	if x.Throttle != nil {
		if err := x.Throttle(ctx, len(e.Data)); err != nil {
			return err
		}
	}
	file, err := x.root.OpenFile(e.Name, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(e.Data, e.Offset)
	if err == nil && x.Owner != nil {
		err = file.Chown(x.Owner.UID, x.Owner.GID)
	}
	if err == nil && x.Progress != nil {
		x.Progress(int64(len(e.Data)))
	}
	return errors.Join(err, file.Close())
}

// mkdir makes a directory, its parents, and the link to it if it is a tablespace.
func (x *extraction) mkdir(dir string) error {
	if x.made[dir] {
		return nil
	}
	if err := x.mkdir(path.Dir(dir)); err != nil {
		return err
	}
	if err := x.root.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	x.made[dir] = true
	if path.Dir(dir) == tablespacesDir {
		link := "pg_tblspc/" + path.Base(dir)
		if err := errors.Join(x.mkdir("pg_tblspc"), x.root.Symlink("../"+dir, link), x.own(link)); err != nil {
			return err
		}
	}
	return x.own(dir)
}

func (x *extraction) own(name string) error {
	if x.Owner == nil {
		return nil
	}
	return x.root.Lchown(name, x.Owner.UID, x.Owner.GID)
}

// openElsewhere prepares the tablespaces that have directories of their own. The caller calls closeElsewhere, also after an error.
func (x *extraction) openElsewhere() error {
	x.elsewhere = map[string]*extraction{}
	for oid, dir := range x.Tablespaces {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		x.elsewhere[oid] = &extraction{ExtractOptions: x.ExtractOptions, root: root, made: map[string]bool{".": true}}
	}
	return nil
}

func (x *extraction) closeElsewhere() {
	for _, other := range x.elsewhere {
		_ = other.root.Close()
	}
}

// writeElsewhere writes an extent under a name in a tablespace's own directory, and links that into the copy.
func (x *extraction) writeElsewhere(ctx context.Context, oid, name string, e seal.Extent) (err error) {
	x.mu.Lock()
	if link := "pg_tblspc/" + oid; !x.made[link] {
		x.made[link], err = true, errors.Join(x.mkdir("pg_tblspc"), x.root.Symlink(x.Tablespaces[oid], link), x.own(link))
	}
	x.mu.Unlock()
	if err != nil {
		return err
	}
	e.Name = "./" + name
	return x.elsewhere[oid].write(ctx, e)
}
