package lab

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestOnlyTheLabsOwnMountIsFilled(t *testing.T) {
	l := &Lab{Dir: t.TempDir(), description: description{Members: []Member{S1}, Disks: true}}
	if err := os.MkdirAll(l.disk(S1), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := l.FillDisk(S1); err == nil {
		t.Fatal("a plain directory was filled")
	}
	if err := mountDisk(l.disk(S1), diskSizes[Server]); errors.Is(err, syscall.EPERM) {
		t.Skip("skipped: mounting needs root")
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := l.removeDisks(); err != nil {
			t.Error(err)
		}
	})
	write := func() error { return os.WriteFile(filepath.Join(l.disk(S1), "file"), []byte("x"), 0o600) }
	if err, full := l.FillDisk(S1), write(); err != nil || !errors.Is(full, syscall.ENOSPC) {
		t.Errorf("filling gave %v, and then a write %v", err, full)
	}
	if err := errors.Join(l.FreeDisk(S1), write()); err != nil {
		t.Error(err)
	}
}
