package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// traces lists the WAL that our key has written, whether or not it is still intact.
func (inv *inventory) traces() []string {
	files := slices.Collect(maps.Keys(inv.files))
	for file, flaw := range inv.unusable {
		if !errors.Is(flaw, ErrWrongKey) {
			files = append(files, file)
		}
	}
	return files
}

func (inv *inventory) written() map[Timeline]bool {
	written := map[Timeline]bool{}
	for _, file := range inv.traces() {
		written[wal.TimelineOf(file)] = true
	}
	return written
}

// highest returns the latest timeline of which there is any trace, or zero.
func (inv *inventory) highest() (highest Timeline) {
	for timeline := range inv.written() {
		highest = max(highest, timeline)
	}
	for _, b := range inv.backups {
		highest = max(highest, b.Stop.Timeline)
	}
	return highest
}

// lineage completes the given one from the archived history files, which know
// where each timeline began. With none given, it is that of the highest timeline.
func (inv *inventory) lineage(ctx context.Context, from *mirrors, given Lineage) (Lineage, error) {
	written, lowest := inv.written(), ^Timeline(0)
	for timeline := range written {
		lowest = min(lowest, timeline)
	}
	if len(given) == 0 {
		given = Lineage{{Timeline: max(inv.highest(), 1)}}
	}
	var later Lineage
	for i, branch := range slices.Backward(given) {
		name := branch.Timeline.HistoryFile()
		_, archived := inv.files[name]
		switch {
		case archived:
			h, err := from.header(ctx, walName(name))
			if err == nil && h.Lineage.Current() != branch.Timeline {
				err = h.damaged(errors.New("it describes another timeline"))
			}
			return append(h.Lineage, later...), err
		case branch.LSN != 0 || i == 0 && (branch.Timeline <= lowest || len(given) > 1):
			later = slices.Insert(later, 0, branch)
		case written[branch.Timeline] || i == 0:
			err := fmt.Errorf("%w: %s is missing from the archive, so nothing says where timeline %d began", ErrUnreachable, name, branch.Timeline)
			return nil, errors.Join(err, inv.unusable[name])
		}
	}
	return later, nil
}

// timelineAt returns the timeline that wrote the byte at lsn.
func timelineAt(lineage Lineage, lsn LSN) Timeline {
	for _, branch := range slices.Backward(lineage[1:]) {
		if branch.LSN <= lsn {
			return branch.Timeline
		}
	}
	return lineage[0].Timeline
}
