package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/failoverd/failoverd/internal/platform/durable"
)

const logFile = "raft.db"

var errDamaged = errors.New("the Raft store is damaged")

// OpenOrReplaceDisk is [OpenDisk] for a server that has others to learn from.
// A damaged store is kept as raft.damaged and an empty one takes its place, so
// the server is admitted again like any that has lost its log.
func OpenOrReplaceDisk(stateDir string, log *slog.Logger) (*Disk, error) {
	var disk *Disk
	err := checkHeaders(filepath.Join(storeDir(stateDir), logFile))
	if err == nil {
		disk, err = OpenDisk(stateDir, log)
	}
	if !errors.Is(err, errDamaged) {
		return disk, err
	}
	kept := storeDir(stateDir) + ".damaged"
	log.Error("setting the Raft store aside, to take the state from the other servers", "kept", kept, "error", err)
	if err := os.RemoveAll(kept); err != nil {
		return nil, err
	}
	if err := errors.Join(os.Rename(storeDir(stateDir), kept), durable.SyncDir(stateDir)); err != nil {
		return nil, err
	}
	return OpenDisk(stateDir, log)
}

// checkHeaders requires both of bbolt's headers. With one, bbolt may go back a
// transaction in silence, and so forget a vote or an entry that a majority counted on.
func checkHeaders(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); err != nil {
		return nil //nolint:nilerr // A server is writing it, which the open will say.
	}
	// A header follows its page's own, has the page size at 8, and ends with a checksum.
	const start, length = 16, 56
	for page, offset := 0, int64(start); page < 2; page++ {
		var header [length + 8]byte
		if _, err := file.ReadAt(header[:], offset); err != nil {
			return blame(fmt.Errorf("reading header %d: %w", page, err))
		}
		sum := fnv.New64a()
		if sum.Write(header[:length]); sum.Sum64() != binary.NativeEndian.Uint64(header[length:]) {
			return fmt.Errorf("%w: header %d has a wrong checksum", errDamaged, page)
		}
		offset += int64(binary.NativeEndian.Uint32(header[8:]))
	}
	return nil
}

// openLog opens the log and reads the whole store, since Raft panics at what it cannot read.
func (d *Disk) openLog() (err error) {
	// bbolt maps its file, so it meets damage as a panic or a fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	options := raftboltdb.Options{Path: filepath.Join(d.dir, logFile), BoltOptions: &bbolt.Options{Timeout: time.Second}}
	if d.logs.BoltStore, err = raftboltdb.New(options); err != nil {
		return blame(err)
	}
	if err := d.verify(); err != nil {
		return errors.Join(blame(err), d.Close())
	}
	return nil
}

// failedToGrow matches the errors from which bbolt drops the system's.
var failedToGrow = regexp.MustCompile(`(file resize|file sync|mmap allocate) error`)

// blame tells damage from what a new store would meet too, such as a full disk or another server's lock.
func blame(err error) error {
	errno, system := errors.AsType[syscall.Errno](err)
	if errors.Is(err, bolterrors.ErrTimeout) || failedToGrow.MatchString(err.Error()) ||
		(system && errno != syscall.EIO && errno != syscall.ENOENT) {
		return err
	}
	return fmt.Errorf("%w: %w", errDamaged, err)
}

// verify requires sound entries, with none missing after the snapshot that Raft will load.
func (d *Disk) verify() error {
	covered, content, err := d.openSnapshot()
	if content != nil {
		err = content.Close()
	}
	if err != nil {
		return err
	}
	first, firstErr := d.logs.FirstIndex()
	last, lastErr := d.logs.LastIndex()
	if err := errors.Join(firstErr, lastErr); err != nil || last == 0 {
		return err
	}
	for index := min(first, covered+1); index <= last; index++ {
		switch err := d.logs.GetLog(index, new(raft.Log)); {
		case err == nil:
		case index > covered:
			return fmt.Errorf("reading entry %d: %w", index, err)
		case !errors.Is(err, raft.ErrLogNotFound):
			// The snapshot has its effect, and goes to any follower that lacks it.
			if err := d.logs.DeleteRange(first, index); err != nil {
				return err
			}
		}
	}
	return nil
}

// openSnapshot opens the newest snapshot that is whole, as Raft does. There is
// no content if none was ever finished.
func (d *Disk) openSnapshot() (index uint64, content io.ReadCloser, err error) {
	snapshots, err := d.snapshots.List()
	if err != nil {
		return 0, nil, err
	}
	var flaws []error
	for _, snapshot := range snapshots {
		_, content, err := d.snapshots.Open(snapshot.ID)
		if err == nil {
			return snapshot.Index, content, nil
		}
		flaws = append(flaws, fmt.Errorf("snapshot %s: %w", snapshot.ID, err))
	}
	// The list leaves out a snapshot whose description cannot be read.
	entries, err := os.ReadDir(filepath.Join(d.dir, "snapshots"))
	for _, entry := range entries {
		if len(snapshots) == 0 && entry.IsDir() && filepath.Ext(entry.Name()) != ".tmp" {
			_, err := os.ReadFile(filepath.Join(d.dir, "snapshots", entry.Name(), "meta.json"))
			flaws = append(flaws, errors.Join(fmt.Errorf("snapshot %s has no description", entry.Name()), err))
		}
	}
	return 0, nil, errors.Join(append(flaws, err)...)
}
