package logs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Rotation bounds a log that another process appends to, and never opens again.
type Rotation struct {
	File string
	// Limit is the size at which the file is emptied, and Keep the number of older ones.
	Limit int64
	Keep  int
}

// Old names the nth newest of the older files. Its name is not one that logrotate gives.
func (r Rotation) Old(nth int) string { return fmt.Sprintf("%s.old.%d", r.File, nth) }

// Rotate copies and empties the file if it has reached its limit. It empties it also if there is no room for the copy.
func (r Rotation) Rotate() error {
	if info, err := os.Stat(r.File); err != nil || !info.Mode().IsRegular() || info.Size() < r.Limit {
		return nil // A log that is not there needs nothing.
	}
	log, err := os.OpenFile(r.File, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	for nth := r.Keep; nth > 1; nth-- {
		if err := os.Rename(r.Old(nth-1), r.Old(nth)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return errors.Join(err, log.Truncate(0))
		}
	}
	old, err := os.OpenFile(r.Old(1), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return errors.Join(err, log.Truncate(0))
	}
	// Of a file that has grown far past its limit, only the end is kept.
	end, err := log.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = log.Seek(max(0, end-2*r.Limit), io.SeekStart)
	}
	if err == nil {
		// The copy goes on to the very end, so only what is written between its last read and the truncation is lost.
		_, err = io.Copy(old, io.LimitReader(log, 3*r.Limit))
	}
	return errors.Join(err, log.Truncate(0), old.Close())
}
