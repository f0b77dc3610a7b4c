package xlog

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// Search is how far [Log.FindCommit] came. With no flag set, the log has a gap at End.
type Search struct {
	// Committed is set if the commit was found, and LifeEnded if the server that ran the transaction wrote none.
	Committed, LifeEnded bool
	// Tail is set if neither is, and the reading stopped in a segment that is still there. More may yet be written to it.
	Tail bool
	// End is that of the last record read.
	End wal.LSN
}

var errFound = errors.New("the search is over")

// FindCommit looks for a transaction's commit in what a server wrote after a position, until it shut down, crashed or was replaced.
// What follows says nothing, since the next server gives out again every id that it has not seen in the log.
func (l Log) FindCommit(ctx context.Context, after wal.Position, xid XID) (s Search, err error) {
	fork, forked := l.Lineage.End(after.Timeline)
	s.End, err = l.read(ctx, after.LSN, func(r Record) error {
		if s.LifeEnded = forked && r.Start >= fork || r.endsLife(); s.LifeEnded {
			return errFound
		}
		if ending, ok := r.Ending(); ok && ending.Committed && ending.XID == xid {
			s.Committed = true
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return s, nil
	}
	last := l.Floor(s.End - 1)
	s.Tail = firstHeader(filepath.Join(l.Dir, l.Name(last))).address() == last
	return s, err
}

// endsLife is true of a shutdown's checkpoint, which also ends a recovery from a crash, and of the record of a promotion.
func (r Record) endsLife() bool {
	const shutdown, endOfRecovery = 0x00, 0x90
	return r.is(xlogManager, 0xF0, shutdown, endOfRecovery)
}
