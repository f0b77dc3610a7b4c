package repository

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/backup/seal"
)

// encoded is an extent of four bytes.
func encoded(name string, offset uint64) []byte {
	head := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint16(nil, uint16(len(name))), offset)
	return append(binary.LittleEndian.AppendUint32(head, 4), name+"some"...)
}

// FuzzExtents unpacks what anybody who has the public key could have sealed.
func FuzzExtents(f *testing.F) {
	f.Add(slices.Concat(encoded("base/", 0), encoded("base/1", 8192), encoded("pg_tblspc/7/f", 0)))
	f.Add(slices.Concat(encoded("failoverd.tablespaces/7/", 0), encoded("pg_tblspc/7", 0), encoded("../f", 0)))
	f.Fuzz(func(t *testing.T, block []byte) {
		outside := t.TempDir()
		dir := filepath.Join(outside, "data")
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		root, err := os.OpenRoot(dir)
		if err != nil {
			t.Fatal(err)
		}
		defer root.Close()
		x := &extraction{root: root, made: map[string]bool{".": true}}
		for err == nil && len(block) > 0 {
			var e seal.Extent
			if e, block, err = seal.NextExtent(block); err == nil {
				err = x.write(t.Context(), e)
			}
		}
		_ = filepath.WalkDir(outside, func(path string, _ fs.DirEntry, _ error) error {
			if target, err := filepath.EvalSymlinks(path); err == nil && path != outside &&
				!strings.Contains(target+"/", filepath.Base(outside)+"/data/") {
				t.Errorf("%s is or leads to %s", path, target)
			}
			return nil
		})
	})
}
