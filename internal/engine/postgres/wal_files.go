package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/failoverd/failoverd/internal/platform/durable"
)

// PlaceWAL gives a standby a whole segment or history file, which it replays when it has no upstream and before a promotion.
// Of a file of that name, the first bytes are the standby's own log. If they differ, the new one is of another history.
func (i Instance) PlaceWAL(name string, content []byte, own int) error {
	if own > 0 {
		present, err := os.ReadFile(i.WALFile(name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		} else if err == nil && (own > min(len(present), len(content)) || !bytes.Equal(present[:own], content[:own])) {
			return fmt.Errorf("the archived %s does not begin as the standby's does", name)
		}
	}
	if err := durable.WriteFile(i.WALFile(name), content, i.fileMode()); err != nil {
		return err
	}
	// As for a segment that it has streamed: after a promotion, the owner's archive_command is not to be given it again.
	return os.WriteFile(i.statusFile(name+doneMark), nil, i.fileMode())
}

// WALFile is the path of a segment or a history file.
func (i Instance) WALFile(name string) string { return i.Path("pg_wal", name) }
