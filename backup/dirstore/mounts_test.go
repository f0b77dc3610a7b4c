package dirstore

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coreos/go-systemd/v22/unit"
)

func TestDeclaredVolumeThatIsNotMountedIsNoRepository(t *testing.T) {
	etc, top := t.TempDir(), t.TempDir()
	in := func(name string) string { return filepath.Join(top, name) }
	mountUnit := func(name string) string {
		return filepath.Join(etc, "systemd", "system", unit.UnitNamePathEscape(in(name))+".mount")
	}
	fstab := "UUID=1 / ext4 defaults 0 1\n/swap none swap sw\nproc /proc proc defaults\n#/dev/b " + in("comment") + " xfs defaults\n" +
		"nas:/x\t" + in(`the\040share`) + "/ nfs nofail 0 0\n"
	err := errors.Join(os.MkdirAll(filepath.Dir(mountUnit("a-unit")), 0o700), os.WriteFile(filepath.Join(etc, "fstab"), []byte(fstab), 0o600),
		os.WriteFile(mountUnit("a-unit"), []byte("[Mount]\n"), 0o600), os.Symlink(os.DevNull, mountUnit("masked")),
		os.Symlink(in("the share/below"), in("link")))
	refused := map[string]bool{"the share": true, "the share/below": true, "a-unit": true, "masked": false, "comment": false, "a-unit2": false}
	for name := range refused {
		err = errors.Join(err, os.MkdirAll(in(name), 0o700))
	}
	if refused["link"] = true; err != nil {
		t.Fatal(err)
	}
	declared := &declarations{etc: etc}
	for name, want := range refused {
		s := New(in(name)).(*store)
		s.declared = declared
		_, listed := s.Folders(t.Context(), "orders/")
		for _, err := range []error{listed, s.Put(t.Context(), "orders/key", nil)} {
			if (err != nil) != want || want && !strings.Contains(err.Error(), "nothing is mounted on "+top) {
				t.Errorf("%s gives %v", name, err)
			}
		}
	}
	if err := declared.check("/proc/sys"); err != nil {
		t.Errorf("a volume that is mounted gives %v", err)
	}
}
