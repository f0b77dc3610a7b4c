package loss

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/platform/disk"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// format is that of a loss's whole directory.
const format = 1

// The files of a loss. The report is written last.
const (
	TransactionsFile = "transactions.jsonl"
	RowsFile         = "rows.jsonl"
	WALDir           = "wal"
	reportFile       = "report.json"
)

const (
	// spareRoom is left free for the agent's own state.
	spareRoom = 256 << 20
	partSize  = 1 << 20
)

// Store is the directory in which a node keeps its losses.
type Store string

// Dir is the directory of one.
func (s Store) Dir(fork wal.Position) string {
	return filepath.Join(string(s), fmt.Sprintf("%08X-%016X", uint32(fork.Timeline), uint64(fork.LSN)))
}

// Report returns the account of a loss, if that has been saved to the end.
func (s Store) Report(fork wal.Position) (api.Loss, bool, error) {
	return durable.Load[api.Loss](filepath.Join(s.Dir(fork), reportFile), format)
}

func (s Store) put(report api.Loss) error {
	return durable.Save(filepath.Join(s.Dir(report.Fork), reportFile), format, report)
}

// SetAside keeps a loss under another name, to make room for a new one at the same fork.
func (s Store) SetAside(fork wal.Position, now time.Time) error {
	return cmp.Or(os.Rename(s.Dir(fork), s.Dir(fork)+".kept-"+now.UTC().Format("20060102-150405")), durable.SyncDir(string(s)))
}

// NoteKept adds to a report where the data directory went.
func (s Store) NoteKept(fork wal.Position, kept string) error {
	report, found, err := s.Report(fork)
	if !found {
		return err
	}
	report.Kept = kept
	return s.put(report)
}

// Part returns some of a file from an offset on, and nothing at its end.
func (s Store) Part(fork wal.Position, name string, offset int64) ([]byte, error) {
	file, err := os.Open(filepath.Join(s.Dir(fork), name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, offset, partSize))
}

// room is how much may be written to a directory.
func room(dir string) (int64, error) {
	free, err := disk.FreeSpace(dir)
	return free - spareRoom, err
}

var errNoRoom = fmt.Errorf("it would leave less than %d MiB free", spareRoom>>20)

// lines is a new file of JSON lines.
type lines struct {
	file   *os.File
	buffer *bufio.Writer
	room   int64
	count  int
}

func createLines(path string) (*lines, error) {
	free, err := room(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return &lines{file: file, buffer: bufio.NewWriter(file), room: free}, err
}

func (l *lines) write(value any) error {
	line, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if l.room -= int64(len(line)) + 1; l.room < 0 {
		return errNoRoom
	}
	l.count++
	_, err = l.buffer.Write(append(line, '\n'))
	return err
}

func (l *lines) close() error { return errors.Join(l.buffer.Flush(), l.file.Sync(), l.file.Close()) }

// Copier copies no large file that would take the room that the agent needs.
var Copier = disk.Copier{Admit: func(dir string, size int64) error {
	if free, err := room(dir); err != nil || (size >= partSize && free < size) {
		return cmp.Or(err, errNoRoom)
	}
	return nil
}}
