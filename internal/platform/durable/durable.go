// Package durable writes files so that a crash leaves the old content or the
// new, and a return means that the new is on disk.
package durable

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteFile replaces the file at path.
func WriteFile(path string, data []byte, perm fs.FileMode) error {
	dir := filepath.Dir(path)
	file, err := os.CreateTemp(dir, "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(perm), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return SyncDir(dir)
}

// SyncDir makes the creations, renames and removals in a directory durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

type record[T any] struct {
	Format  int `json:"format"`
	Content T   `json:"content"`
}

// Save writes content as JSON, labelled with the version of its format.
func Save[T any](path string, format int, content T) error {
	data, err := json.MarshalIndent(record[T]{format, content}, "", "  ")
	if err != nil {
		return err
	}
	return WriteFile(path, append(data, '\n'), 0o600)
}

// Load reads what [Save] wrote in the given format. It is false if there is no
// such file.
func Load[T any](path string, format int) (content T, found bool, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return content, false, nil
	} else if err != nil {
		return content, false, err
	}
	var saved record[json.RawMessage]
	if err := json.Unmarshal(data, &saved); err != nil {
		return content, false, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if saved.Format != format {
		return content, false, fmt.Errorf("%s has format %d and this release reads format %d; "+
			"run the release that wrote it, or a later one", path, saved.Format, format)
	}
	if err := json.Unmarshal(saved.Content, &content); err != nil {
		return content, false, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return content, true, nil
}
