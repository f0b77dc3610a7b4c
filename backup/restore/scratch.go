package restore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// A test's directory holds its copy, and a tag which says that the directory may
// be removed. The test holds a lock on the directory for as long as it runs.
const (
	scratchPrefix = "failoverd-test-"
	scratchTag    = "failoverd.scratch"
	scratchData   = "data"
)

type scratch struct {
	dir  string
	lock *os.File
}

func lockDir(dir string, how int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func newScratch(scratchDir, name string) (*scratch, error) {
	if scratchDir == "" || name == "" || strings.ContainsAny(name, "/\x00") {
		return nil, fmt.Errorf("a restore test needs a scratch directory and a name without a slash, not %q and %q", scratchDir, name)
	}
	dir, err := filepath.Abs(filepath.Join(scratchDir, scratchPrefix+name))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(scratchDir, 0o755), Sweep(scratchDir)); err != nil {
		return nil, err
	}
	// This keeps a sweep from seeing the new directory before it is locked.
	parent, err := lockDir(scratchDir, syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s belongs to a test that is running or was kept; remove it if it is no longer needed", dir)
	} else if err != nil {
		return nil, err
	}
	s := &scratch{dir: dir}
	if s.lock, err = lockDir(dir, syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	err = errors.Join(os.Chmod(dir, 0o711), os.WriteFile(filepath.Join(dir, scratchTag), nil, 0o600), durable.SyncDir(dir))
	if err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

// keep hands the directory over to whoever asked for the test.
func (s *scratch) keep() error {
	defer s.lock.Close()
	return errors.Join(os.Remove(filepath.Join(s.dir, scratchTag)), durable.SyncDir(s.dir))
}

// remove takes the tag last, so that a sweep finishes an interrupted removal.
func (s *scratch) remove() error {
	defer s.lock.Close()
	data := filepath.Join(s.dir, scratchData)
	for _, dir := range []string{data, filepath.Join(data, stagingDir, "data")} {
		if err := endPostmaster(dir); err != nil {
			return err
		}
	}
	removeAlias(data)
	if err := os.RemoveAll(data); err != nil {
		return err
	}
	return os.RemoveAll(s.dir)
}

// endPostmaster ends a PostgreSQL that is not this process's child.
func endPostmaster(dir string) error {
	for began := time.Now(); ; time.Sleep(30 * time.Millisecond) {
		pid, running := postmasterOf(dir)
		switch waited := time.Since(began); {
		case !running:
			return nil
		case waited > 2*pgbin.QuitGrace:
			return fmt.Errorf("PostgreSQL (process %d) still runs in %s", pid, dir)
		case waited > pgbin.QuitGrace:
			_ = syscall.Kill(pid, syscall.SIGKILL)
		default:
			_ = syscall.Kill(pid, syscall.SIGQUIT)
		}
	}
}

// Sweep ends and removes what crashed tests left in scratchDir. It leaves tests
// that are running or were kept, and everything else.
func Sweep(scratchDir string) error {
	if scratchDir == "" {
		return errors.New("no scratch directory to sweep was named")
	}
	scratchDir, err := filepath.Abs(scratchDir)
	if err != nil {
		return err
	}
	abandoned, err := lockAbandoned(scratchDir)
	for _, each := range abandoned {
		err = errors.Join(err, each.remove())
	}
	return err
}

func lockAbandoned(scratchDir string) ([]*scratch, error) {
	parent, err := lockDir(scratchDir, syscall.LOCK_EX)
	if err != nil {
		return nil, unlessGone(err)
	}
	defer parent.Close()
	entries, err := parent.ReadDir(0)
	var abandoned []*scratch
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), scratchPrefix) {
			continue
		}
		dir := filepath.Join(scratchDir, entry.Name())
		lock, err := lockDir(dir, syscall.LOCK_EX|syscall.LOCK_NB)
		if err != nil {
			continue
		}
		if _, err := os.Lstat(filepath.Join(dir, scratchTag)); err == nil {
			abandoned = append(abandoned, &scratch{dir, lock})
			continue
		}
		// A test that crashed before it made the tag left an empty directory.
		_, _ = syscall.Rmdir(dir), lock.Close()
	}
	return abandoned, err
}
