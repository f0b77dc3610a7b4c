package loss

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
)

// Bounds on what a survey holds in memory.
const (
	maxXIDs   = 500_000
	maxBlocks = 1_000_000
)

// survey is what a node's log says of the time after the fork.
type survey struct {
	log xlog.Log
	// start and end bound the log that could be read.
	start, end wal.LSN
	// needed is where the log begins that the lost transactions or a rewind need.
	needed       wal.LSN
	transactions []*transaction
	// owners has the subtransactions too.
	owners   map[xlog.XID]*transaction
	files    map[xlog.File]*relation
	blocks   int
	unlisted int
	gaps     []string
}

type transaction struct {
	xlog.Ending
	at      wal.LSN
	changes []xlog.Change
}

// relation is a file that lost transactions wrote to.
type relation struct {
	// blocks hold their rows, unless the whole file must be searched.
	blocks map[uint32]*origins
	whole  bool
	xids   []uint32

	kind            kind
	database, table string
	// former is set if the table has since moved to another file.
	former bool
}

type kind int

const (
	// gone is a file that no table has any more.
	gone kind = iota
	table
	catalog
	// derived holds nothing of its own: an index, long values, statistics or heartbeats.
	derived
)

func (s *survey) gap(format string, args ...any) {
	const maxGaps = 20
	if len(s.gaps) < maxGaps {
		s.gaps = append(s.gaps, fmt.Sprintf(format, args...))
	}
}

// newSurvey reads the log twice, since a transaction's changes come before its
// commit, and may come before the fork.
func newSurvey(ctx context.Context, log xlog.Log, fork, redo wal.LSN) (*survey, error) {
	for start := log.Oldest(redo); start <= redo; {
		s := &survey{log: log, start: start, needed: fork, owners: map[xlog.XID]*transaction{}, files: map[xlog.File]*relation{}}
		if err := s.findCommits(ctx, fork); err != nil {
			return nil, err
		}
		if s.end <= redo {
			start = log.Floor(s.end) + log.SegmentSize
			continue
		}
		if len(s.owners) == 0 {
			return s, nil
		}
		_, err := log.Read(ctx, start, s.noteChange)
		return s, err
	}
	return nil, fmt.Errorf("its last checkpoint, which began at %s, is not in %s", redo, log.Dir)
}

func (s *survey) findCommits(ctx context.Context, fork wal.LSN) (err error) {
	// All that was written from horizon on is in the log.
	var horizon xlog.XID
	undecided, older := map[xlog.XID]bool{}, 0
	s.end, err = s.log.Read(ctx, s.start, func(record xlog.Record) {
		if next, ok := record.NextXID(); ok && horizon == 0 {
			horizon = next
		}
		if record.Start < fork {
			if redo, ok := record.Redo(); ok {
				s.needed = redo
			}
			return
		}
		if record.Kind() == xlog.Prepare {
			undecided[record.XID()] = true
		}
		ending, ok := record.Ending()
		if delete(undecided, ending.XID); !ok || !ending.Committed {
			return
		}
		if s.unlisted > 0 || len(s.owners)+len(ending.Subtransactions) >= maxXIDs {
			s.unlisted++
			return
		}
		if horizon == 0 || ending.XID.Before(horizon) {
			older++
		}
		t := &transaction{Ending: ending, at: record.Start}
		for _, xid := range append(ending.Subtransactions, ending.XID) {
			s.owners[xid] = t
		}
		t.Subtransactions, s.transactions = nil, append(s.transactions, t)
	})
	if s.start > fork {
		s.gap("its log from %s to %s had been recycled, so what committed there is not counted", fork, s.start)
	}
	if older > 0 {
		s.gap("transactions that may have begun before the oldest log that it had, so that changes may be missing: %d", older)
	}
	if len(undecided) > 0 {
		s.gap("transactions that were prepared only here and never decided, which are not counted: %d", len(undecided))
	}
	if s.unlisted > 0 {
		s.gap("the last %d commits are counted, heartbeats among them, but are too many to list", s.unlisted)
	}
	return err
}

func (s *survey) noteChange(record xlog.Record) {
	t := s.owners[record.XID()]
	if t == nil {
		return
	}
	change, ok := record.Change()
	if !ok {
		return
	}
	s.needed = min(s.needed, record.Start)
	r := s.files[change.File]
	if r == nil {
		r = &relation{blocks: map[uint32]*origins{}}
		s.files[change.File] = r
	}
	if xid := uint32(record.XID()); len(r.xids) == 0 || r.xids[len(r.xids)-1] != xid {
		if len(r.xids) == cap(r.xids) {
			slices.Sort(r.xids)
			r.xids = slices.Compact(r.xids)
			r.xids = slices.Grow(r.xids, len(r.xids))
		}
		r.xids = append(r.xids, xid)
	}
	r.whole = r.whole || change.Created || s.blocks >= maxBlocks
	if s.blocks < maxBlocks && change.Inserted+change.Updated > 0 && r.blocks[change.Block] == nil {
		r.blocks[change.Block] = new(origins)
		s.blocks++
	}
	r.noteOrigins(change, record.Lines())
	at := slices.IndexFunc(t.changes, func(c xlog.Change) bool { return c.File == change.File })
	if at < 0 {
		t.changes = append(t.changes, change)
		return
	}
	sum := &t.changes[at]
	sum.Inserted, sum.Updated, sum.Deleted = sum.Inserted+change.Inserted, sum.Updated+change.Updated, sum.Deleted+change.Deleted
	sum.Created = sum.Created || change.Created
}

// describe names what a transaction changed. It is false if that is nothing of a user's.
func (s *survey) describe(t *transaction) (api.LostTransaction, bool) {
	lost := api.LostTransaction{XID: uint32(t.XID), LSN: t.at, Committed: t.Time, Prepared: t.Prepared, Changes: []api.LostChange{}}
	for _, change := range t.changes {
		r := s.files[change.File]
		named := api.LostChange{
			Database: cmp.Or(r.database, fmt.Sprintf("(database %d)", change.File.Database)),
			Table:    cmp.Or(r.table, fmt.Sprintf("(file %d)", change.File.Number)),
			Inserted: change.Inserted, Updated: change.Updated, Deleted: change.Deleted, Created: change.Created,
		}
		if r.kind == catalog || change.File.Database == 0 {
			lost.Schema = true
		} else if r.kind == table || (r.kind == gone && change.Inserted+change.Updated+change.Deleted > 0) {
			lost.Changes = add(lost.Changes, named)
		}
	}
	return lost, lost.Schema || len(lost.Changes) > 0
}

func add(sums []api.LostChange, change api.LostChange) []api.LostChange {
	at := slices.IndexFunc(sums, func(c api.LostChange) bool { return c.Table == change.Table && c.Database == change.Database })
	if at < 0 {
		return append(sums, change)
	}
	sum := &sums[at]
	sum.Inserted += change.Inserted
	sum.Updated += change.Updated
	sum.Deleted += change.Deleted
	sum.Created = sum.Created || change.Created
	return sums
}
