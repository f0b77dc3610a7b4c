package seal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/backup"
)

func TestExtentCannotLeaveTheDataDirectory(t *testing.T) {
	for name, allowed := range map[string]bool{"base/1": true, "base/": true, "../x": false, "/x": false, "base/../../x": false, "": false} {
		p := &Packer{Copied: func(int64) {}}
		if err := p.AddBytes(name, []byte("data")); err != nil {
			t.Fatal(err)
		}
		if _, _, err := NextExtent(p.block); (err == nil) != allowed {
			t.Errorf("%q gave %v", name, err)
		}
		if _, _, err := NextExtent(p.block[:len(p.block)-1]); err == nil {
			t.Errorf("%q cut short gave no error", name)
		}
	}
}

func packed(t testing.TB, name string, offset int64) []byte {
	p := &Packer{Copied: func(int64) {}}
	if err := p.Add(name, bytes.NewReader([]byte("some data")), 0, 4); err != nil {
		t.Fatal(err)
	}
	binary.LittleEndian.PutUint64(p.block[2:], uint64(offset))
	return p.block
}

func TestExtentPastALimitIsRefused(t *testing.T) {
	for _, block := range [][]byte{packed(t, strings.Repeat("d/", 2048)+"f", 0), packed(t, "f", -1), packed(t, "f", maxOffset+1)} {
		if _, _, err := NextExtent(block); err == nil || !strings.Contains(err.Error(), "the limits are 4096 bytes and 32 TiB") {
			t.Errorf("%.40q gave %v", block, err)
		}
	}
}

func FuzzObject(f *testing.F) {
	f.Add(1, []byte(`{"name":"n","bytes":18,"segment":{"last_commit":"2020-01-01T00:00:00Z","last_record":"0/9"},`+
		`"lineage":[{"timeline":1,"lsn":"0/0"}]}`))
	f.Add(1, []byte(`{"name":"n","backup":{"id":"x","start":{"timeline":1,"lsn":"0/28"},"segment_bytes":1048576,"parts":2}}`))
	f.Fuzz(func(t *testing.T, version int, text []byte) {
		// As it is, and behind a checksum that is right.
		for _, data := range [][]byte{text, frameHeader(version, text)} {
			o, err := ParseObject("n", data)
			if err != nil {
				if !errors.Is(err, backup.ErrDamaged) && !strings.Contains(err.Error(), "this release reads format 1") {
					t.Errorf("the error names no cause: %v", err)
				}
				continue
			}
			line, err := o.Line()
			again, againErr := ParseObject("n", line)
			if second, _ := again.Line(); err != nil || againErr != nil || !bytes.Equal(line, second) {
				t.Errorf("%q is written as %q, and that as %q: %v, %v", data, line, second, err, againErr)
			}
		}
	})
}
