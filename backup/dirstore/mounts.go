package dirstore

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/failoverd/failoverd/internal/platform/disk"
)

// declarations are the mount points that a host is configured with.
type declarations struct {
	// etc is where the host's configuration is.
	etc string

	mu   sync.Mutex
	read time.Time
	// files names what declares each mount point.
	files map[string]string
}

var host = &declarations{etc: "/etc"}

// check fails if a directory should be on a volume that is not mounted.
func (d *declarations) check(dir string) error {
	declared := d.current()
	if len(declared) == 0 {
		return nil
	}
	written, _ := filepath.Abs(dir)
	resolved, _ := filepath.EvalSymlinks(written) // A directory that is missing has an error of its own.
	for _, at := range []string{written, resolved} {
		for ; at != filepath.Dir(at) && !disk.IsMountPoint(at); at = filepath.Dir(at) {
			if file := declared[at]; file != "" {
				return fmt.Errorf("nothing is mounted on %s; mount the volume that holds %s, or take it out of %s", at, dir, file)
			}
		}
	}
	return nil
}

func (d *declarations) current() map[string]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.read) < time.Second {
		return d.files
	}
	d.read, d.files = time.Now(), map[string]string{}
	fstab := filepath.Join(d.etc, "fstab")
	table, _ := os.ReadFile(fstab) // A container may have none.
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 1 && !strings.HasPrefix(fields[0], "#") {
			// Its escapes are octal, as in Go.
			if point, err := strconv.Unquote(`"` + fields[1] + `"`); err == nil {
				d.files[filepath.Clean(point)] = fstab
			}
		}
	}
	units := filepath.Join(d.etc, "systemd", "system")
	entries, _ := os.ReadDir(units)
	for _, entry := range entries {
		// A mount unit is named for its mount point. One that is masked is empty.
		if name, isMount := strings.CutSuffix(entry.Name(), ".mount"); isMount {
			if info, err := os.Stat(filepath.Join(units, entry.Name())); err == nil && info.Size() > 0 {
				d.files[unit.UnitNamePathUnescape(name)] = units
			}
		}
	}
	return d.files
}
