package nodedir

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const (
	backupKeyFile    = "backup.key"
	backupPublicFile = "backup.pub"
	maxKeyFile       = 64 << 10
)

// BackupKeyFile is the key that reads backups. Only admin and the nodes that run restore tests have it.
func (d Dir) BackupKeyFile() string { return filepath.Join(d.Path, backupKeyFile) }

// BackupKey returns the private key if the directory has it, and else the public one.
func (d Dir) BackupKey() (seal.Key, error) {
	err := checkPrivate(d.BackupKeyFile())
	if err == nil {
		return ReadBackupKey(d.BackupKeyFile())
	} else if !errors.Is(err, fs.ErrNotExist) {
		return seal.Key{}, err
	}
	key, err := ReadBackupKey(filepath.Join(d.Path, backupPublicFile))
	if errors.Is(err, fs.ErrNotExist) {
		return key, fmt.Errorf("%w; run drctl init again, and copy the directory's new files here", err)
	}
	return key, err
}

// ReadBackupKey reads a key file, private or public, wherever it is kept.
func ReadBackupKey(path string) (seal.Key, error) {
	file, err := os.Open(path)
	if err != nil {
		return seal.Key{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxKeyFile))
	if err != nil {
		return seal.Key{}, err
	}
	key, err := seal.ParseKey(text)
	if err != nil {
		return key, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

func adminDir(out string) Dir { return Dir{Path: filepath.Join(out, string(model.RoleAdmin))} }

// findBackupKey makes a key only if no directory shows that there was one,
// since a new key would leave every backup so far unreadable.
func findBackupKey(out string, given seal.Key) (seal.Key, error) {
	path := adminDir(out).BackupKeyFile()
	key, err := ReadBackupKey(path)
	lost := errors.Is(err, fs.ErrNotExist)
	switch {
	case lost && given.CanRead():
		key, lost = given, false
	case err != nil && !lost:
		return key, fmt.Errorf("%w; put back the copy that you kept", err)
	case !lost && !key.CanRead():
		return key, fmt.Errorf("%s holds only a public key; put back the copy that you kept", path)
	case given.CanRead() && given.String() != key.String():
		return key, fmt.Errorf("%s has the key %s, not %s; a cluster keeps its key, so choose a new directory", path, key, given)
	}
	for _, name := range []string{backupKeyFile, backupPublicFile} {
		for _, other := range filesNamed(out, name) {
			held, err := ReadBackupKey(other)
			switch {
			case lost && held.CanRead():
				return key, fmt.Errorf("%s is gone, but %s is a copy of it; copy that back", path, other)
			case lost:
				return key, fmt.Errorf("%s is gone, and %s shows that it existed; "+
					"put back the copy that you kept, or that of a node that runs restore tests\n"+
					"  to give up every backup so far and start with a new key, remove %s from every directory and use empty repositories",
					path, other, backupPublicFile)
			case err == nil && held.String() != key.String():
				return key, fmt.Errorf("%s has the key %s, but %s has %s; put the right one in %[3]s, and move any other away",
					other, held, path, key)
			}
		}
	}
	if lost {
		return seal.GenerateKey()
	}
	return key, nil
}

func filesNamed(out, name string) []string {
	var paths []string
	entries, _ := os.ReadDir(out) // If it cannot be read, writing to it will say why.
	for _, entry := range entries {
		path := filepath.Join(out, entry.Name(), name)
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// writeBackupKey reports whether it changed anything.
func (s dirSpec) writeBackupKey(dir Dir, key seal.Key) (changed bool, err error) {
	switch {
	case s.readsBackups:
		changed, err = writeKey(dir.BackupKeyFile(), key, 0o600)
	case s.Identity.Role != model.RoleAgent:
		return false, nil
	default:
		if err = os.Remove(dir.BackupKeyFile()); err == nil {
			changed, err = true, durable.SyncDir(dir.Path)
		} else if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil {
		return changed, err
	}
	wrote, err := writeKey(filepath.Join(dir.Path, backupPublicFile), key.Public(), 0o644)
	return changed || wrote, err
}

func writeKey(path string, key seal.Key, perm fs.FileMode) (bool, error) {
	if held, err := ReadBackupKey(path); err == nil && bytes.Equal(held.File(), key.File()) {
		return false, nil
	}
	return true, durable.WriteFile(path, key.File(), perm)
}
