package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// diskSizes says which members have disks, in a lab with them. A former
// primary saves its log only if that leaves 256 MiB free.
var diskSizes = map[Kind]int64{Server: 16 << 20, Agent: 384 << 20}

func (l *Lab) hasDisk(m Member) bool { return l.Disks && diskSizes[m.Kind] != 0 }

// disk is a tmpfs with all the files of a server or a node.
func (l *Lab) disk(m Member) string { return l.path("disks", string(m.Name)) }

func (l *Lab) ballast(m Member) string { return filepath.Join(l.disk(m), "ballast") }

// moveToDisks gives each member its disk, and puts its node directory there.
func (l *Lab) moveToDisks() error {
	for _, m := range l.Members {
		if !l.hasDisk(m) {
			continue
		}
		if err := errors.Join(os.MkdirAll(l.disk(m), 0o755), os.Chmod(l.path("disks"), 0o755),
			mountDisk(l.disk(m), diskSizes[m.Kind])); err != nil {
			return fmt.Errorf("mounting %s: %w", l.disk(m), err)
		}
		if output, err := exec.Command("mv", l.path("nodes", string(m.Name)), l.NodeDir(m.Name)).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		if err := l.HandOver(l.disk(m)); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) removeDisks() error {
	var errs []error
	for _, m := range l.Members {
		if l.hasDisk(m) && isDisk(l.disk(m), diskSizes[m.Kind]) {
			errs = append(errs, unmountDisk(l.disk(m)))
		}
	}
	return errors.Join(errs...)
}

// FillDisk takes all the room that is left on a member's disk. It refuses any
// directory but the lab's own mount.
func (l *Lab) FillDisk(m Member) error {
	if !l.hasDisk(m) || !isDisk(l.disk(m), diskSizes[m.Kind]) {
		return fmt.Errorf("refusing to fill %s, which is not a tmpfs of the lab's", l.disk(m))
	}
	file, err := os.OpenFile(l.ballast(m), os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	zeros := make([]byte, 1<<20)
	for written := 0; err == nil && int64(written) < diskSizes[m.Kind]; written += len(zeros) {
		_, err = file.Write(zeros)
	}
	if errors.Is(err, syscall.ENOSPC) {
		err = nil
	}
	return errors.Join(err, file.Close())
}

// FreeDisk gives back what [Lab.FillDisk] took, if anything.
func (l *Lab) FreeDisk(m Member) error {
	if err := os.Remove(l.ballast(m)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
