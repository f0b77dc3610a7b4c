package postgres

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/failoverd/failoverd/internal/core/wal"
)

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
