package backup

import (
	"context"
	"errors"
	"os"
)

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
func (x *extraction) writeElsewhere(ctx context.Context, oid, name string, e extent) (err error) {
	x.mu.Lock()
	if link := "pg_tblspc/" + oid; !x.made[link] {
		x.made[link], err = true, errors.Join(x.mkdir("pg_tblspc"), x.root.Symlink(x.Tablespaces[oid], link), x.own(link))
	}
	x.mu.Unlock()
	if err != nil {
		return err
	}
	e.name = "./" + name
	return x.elsewhere[oid].write(ctx, e)
}
