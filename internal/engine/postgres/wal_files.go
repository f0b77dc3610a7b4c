package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/platform/disk"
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

// ForkDir holds the first segments of a restored copy's timeline until a slot's repository has them.
func (i Instance) ForkDir(slot string) string { return i.Path(LogEntry, "failoverd.fork", slot) }

// KeepFork copies the segments of a stopped copy's own timeline that its slots came too late for. The first of them
// is the only one from which a later restore can reach the moments just before the fork.
func (i Instance) KeepFork(ctx context.Context, slots []string) error {
	const nameLength, timelineLength = 24, 8
	control, err := i.Control(ctx)
	entries, readErr := os.ReadDir(i.Path(LogEntry))
	if err := cmp.Or(err, readErr); err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		info, err := entry.Info()
		if err != nil || len(name) != nameLength || info.Size() == 0 {
			continue
		}
		held := wal.Lineage{{Timeline: control.Timeline}}.Segment(control.Redo.LSN, wal.LSN(info.Size()))
		if !strings.HasPrefix(name, held[:timelineLength]) || name >= held {
			continue
		}
		// PostgreSQL writes over a segment when it recycles it, so only the copies may be links to each other.
		from, copier := i.WALFile(name), disk.Copier{}
		for _, slot := range slots {
			to := filepath.Join(i.ForkDir(slot), name)
			if err := os.MkdirAll(i.ForkDir(slot), 0o750); err != nil {
				return err
			}
			if err := copier.Copy(ctx, from, to); err != nil {
				return err
			}
			from, copier = to, linking
		}
	}
	return nil
}

// The marks in archive_status. PostgreSQL knows the first two, and passes over the others.
const (
	readyMark = ".ready"
	doneMark  = ".done"
	// offeredMark is on a file that the agent has offered.
	offeredMark = ".offered"
	// laterMark is on a file that archive_command has refused once, and againMark on one that it has been offered again.
	laterMark = ".later"
	againMark = ".again"
)

func (i Instance) statusFile(name string) string { return i.Path(LogEntry, "archive_status", name) }

// archiveReporter is a session with the instance.
type archiveReporter interface {
	ArchiveProgress(ctx context.Context) (archives, works bool, refused string, err error)
}

// OfferHistories has the owner's archive_command take the history files that PostgreSQL did not write itself: those of the
// timelines that the primary skipped, and that of a restored copy. Plain PostgreSQL looks for the newest timeline by counting
// up, and stops at the first that has no file.
//
// The archive may have another file of such a name, from a promotion that came to nothing. A command that refuses to overwrite it
// would then archive nothing more. So a refused file steps back, is offered again once another has got through, and is then given up.
func (i Instance) OfferHistories(ctx context.Context, session archiveReporter, lineage wal.Lineage) error {
	if len(lineage) < 2 {
		return nil
	}
	archives, works, refused, err := session.ArchiveProgress(ctx)
	if err != nil || !archives {
		return err
	}
	for timeline := lineage[len(lineage)-2].Timeline + 1; timeline <= lineage.Current(); timeline++ {
		name := timeline.HistoryFile()
		info, missing := os.Stat(i.WALFile(name))
		if missing != nil || (info.Size() > 0 && timeline != lineage.Current()) {
			continue
		}
		has := func(mark string) bool { return isThere(i.statusFile(name + mark)) }
		set := func(mark string) error { return os.WriteFile(i.statusFile(name+mark), nil, i.fileMode()) }
		change := func(from, to string) error { return os.Rename(i.statusFile(name+from), i.statusFile(name+to)) }
		switch stuck := !works && name == refused && has(offeredMark); {
		case has(doneMark):
		case has(readyMark) && stuck && has(againMark):
			err = errors.Join(err, change(readyMark, doneMark))
		case has(readyMark) && stuck:
			err = errors.Join(err, change(readyMark, laterMark))
		case has(laterMark) && works:
			err = errors.Join(err, cmp.Or(set(againMark), change(laterMark, readyMark)))
		case !has(readyMark) && !has(laterMark) && !has(doneMark):
			// The last look is for a file that PostgreSQL has marked done meanwhile.
			err = errors.Join(err, set(offeredMark), set(readyMark))
		}
	}
	return err
}
