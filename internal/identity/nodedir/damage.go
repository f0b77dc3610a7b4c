package nodedir

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/failoverd/failoverd/internal/platform/durable"
)

// MemberFile, in the state directory, has a member's admission and what it has promised.
const MemberFile = "member.json"

// GaveUpFile, in the state directory, has the last epoch that an agent gave up.
const GaveUpFile = "gave-up.json"

// admissionFiles are what a member has promised and been told since it was admitted.
var admissionFiles = []string{MemberFile, AssignmentFile, GaveUpFile}

// DamagedState lists the files of a member's admission that cannot be read.
func (d Dir) DamagedState() (files []string) {
	for _, name := range admissionFiles {
		file := filepath.Join(d.StateDir(), name)
		if text, err := os.ReadFile(file); err == nil && !json.Valid(text) {
			files = append(files, file)
		}
	}
	return files
}

// SetDamagedStateAside has a member with such a file admitted again, like one that has lost its disk. That is safe
// whatever the file said: the new admission waits for the old one's promises to run out, and takes over none of its epochs.
func (d Dir) SetDamagedStateAside(log *slog.Logger) error {
	damaged := d.DamagedState()
	if len(damaged) == 0 {
		return nil
	}
	log.Error("setting damaged state aside, to be admitted again", "files", damaged)
	// The admission goes first, and durably, so that a crash cannot leave it with less than it has promised.
	for _, file := range append([]string{filepath.Join(d.StateDir(), MemberFile)}, damaged...) {
		if err := os.Rename(file, file+".damaged"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := durable.SyncDir(d.StateDir()); err != nil {
			return err
		}
	}
	return nil
}
