package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// obstacle is why a target cannot be reached.
type obstacle string

func (o obstacle) Error() string { return string(o) }

const notYet = ", so that is in the future or archiving has stopped"

func moment(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// goal is a target in terms of an archive.
type goal struct {
	text string
	// follows reports whether the target lies after the end of a backup.
	follows func(Backup) bool
	// within returns the last segment that recovery needs, if that lies in the run.
	within func(SegmentRun) (wal.Segment, bool, error)
	// tooLate is the obstacle when no segment is missing.
	tooLate obstacle
}

// Plan says which backup and which WAL a restore to the target reads.
func (c *Chain) Plan(ctx context.Context, target Target) (Summary, error) {
	if timed, named := !target.Time.IsZero(), target.Name != ""; timed && named || (timed || named) && target.LSN != 0 {
		return Summary{}, errors.New("a restore has one target: a time, an LSN or a restore point")
	}
	base, last, err := c.route(ctx, target)
	if why, found := errors.AsType[obstacle](err); found {
		return Summary{}, c.explain(ctx, why)
	} else if err != nil {
		return Summary{}, err
	}
	summary := Summary{Backup: base, Timeline: c.Lineage.Current(), SegmentBytes: int64(c.Size)}
	for _, branch := range c.Lineage {
		if branch.Timeline > 1 {
			summary.WAL = append(summary.WAL, branch.Timeline.HistoryFile())
		}
	}
	for n := c.Span(base).First; n <= last; n++ {
		summary.WAL = append(summary.WAL, c.Name(n))
	}
	summary.End, _, err = c.lastCommit(ctx, SegmentRun{c.Span(base).First, last})
	return summary, err
}

// explain turns an obstacle into [ErrUnreachable], with what can be restored instead
// and any damage that may be the real cause.
func (c *Chain) explain(ctx context.Context, why obstacle) error {
	catalog, err := c.Catalog(ctx)
	failure, lead := fmt.Errorf("%w: %w", ErrUnreachable, why), "; what can be restored is"
	for _, w := range catalog.Windows {
		failure, lead = fmt.Errorf("%w%s from %s to %s", failure, lead, moment(w.From), moment(w.To)), ", and"
	}
	return errors.Join(failure, err, errors.Join(c.Flaws...))
}

// route returns the newest backup from which the target can be reached, and the
// last segment to replay.
func (c *Chain) route(ctx context.Context, target Target) (Backup, wal.Segment, error) {
	if len(c.Bases) == 0 {
		none := "there is no complete backup"
		if c.Stanza != "" {
			none = "the stanza " + c.Stanza + " has no backup"
		}
		return Backup{}, 0, obstacle(fmt.Sprintf("%s in the history of timeline %d", none, c.Lineage.Current()))
	}
	g, err := c.goal(ctx, target)
	if err != nil {
		return Backup{}, 0, err
	}
	var why obstacle
	for _, b := range slices.Backward(c.Bases) {
		if !g.follows(b) {
			continue
		}
		last, blocked, err := c.routeFrom(ctx, b, g)
		if blocked == "" || err != nil {
			return b, last, err
		}
		why = cmp.Or(why, blocked)
	}
	if oldest := c.Bases[0]; why == "" {
		why = obstacle(fmt.Sprintf("%s is before the end of the oldest backup, %s at %s", g.text, oldest.Stop.LSN, moment(oldest.Finished)))
	}
	return Backup{}, 0, why
}

// routeFrom returns the last segment to replay on a backup, or why it cannot serve.
func (c *Chain) routeFrom(ctx context.Context, b Backup, g goal) (wal.Segment, obstacle, error) {
	missing := c.firstMissing(c.Span(b).First)
	if c.Usable(b) {
		last, found, err := g.within(SegmentRun{c.Span(b).Last, missing - 1})
		if err != nil {
			return 0, "", err
		}
		if found {
			if whole, err := c.Reader.Whole(ctx, b); !whole {
				return 0, obstacle(fmt.Sprintf("part of backup %s is missing or damaged", b.ID)), err
			}
			return last, "", nil
		}
	}
	switch {
	case missing < c.Size.Holding(c.Expired):
		return 0, obstacle(fmt.Sprintf("the WAL between backup %s and %s has expired", b.ID, g.text)), nil
	case c.Unusable[c.Name(missing)] != nil:
		if flaw := c.Unusable[c.Name(missing)]; !slices.Contains(c.Flaws, flaw) {
			c.Flaws = append(c.Flaws, flaw)
		}
		return 0, obstacle(fmt.Sprintf("WAL segment %s cannot be used, between backup %s and %s", c.Name(missing), b.ID, g.text)), nil
	case missing <= c.End() || !c.Usable(b):
		return 0, obstacle(fmt.Sprintf("WAL segment %s is missing between backup %s and %s", c.Name(missing), b.ID, g.text)), nil
	case c.Stanza != "":
		return 0, obstacle("the archive ends before " + g.text + notYet), nil
	}
	return 0, g.tooLate, nil
}

func (c *Chain) goal(ctx context.Context, target Target) (goal, error) {
	switch {
	case !target.Time.IsZero():
		// PostgreSQL rounds a target to microseconds, which may move it onto a commit.
		rounded := target.Time.Round(time.Microsecond)
		return goal{
			text:    moment(target.Time),
			follows: func(b Backup) bool { return !b.Finished.After(target.Time) },
			within:  func(r SegmentRun) (wal.Segment, bool, error) { return c.commitAfter(ctx, r, rounded) },
			tooLate: obstacle("the archive has no commit after " + moment(target.Time) + notYet),
		}, nil
	case target.LSN != 0:
		return goal{
			text:    "LSN " + target.LSN.String(),
			follows: func(b Backup) bool { return b.Stop.LSN <= target.LSN },
			within:  func(r SegmentRun) (wal.Segment, bool, error) { return c.recordFrom(ctx, r, target.LSN) },
			tooLate: obstacle(fmt.Sprintf("the archive ends at %s, with no record at or after %s", c.Size.Start(c.End()+1), target.LSN)),
		}, nil
	case target.Name != "":
		lsn, last, err := c.point(ctx, target.Name)
		return goal{
			text:    fmt.Sprintf("restore point %q", target.Name),
			follows: func(b Backup) bool { return b.Stop.LSN <= lsn },
			within:  func(r SegmentRun) (wal.Segment, bool, error) { return last, last <= r.Last, nil },
			tooLate: obstacle(fmt.Sprintf("WAL segment %s, which holds restore point %q, is missing", c.Name(last), target.Name)),
		}, err
	}
	end := c.End()
	return goal{
		text:    "the latest moment",
		follows: func(Backup) bool { return true },
		within:  func(r SegmentRun) (wal.Segment, bool, error) { return end, end == r.Last, nil },
		tooLate: obstacle(fmt.Sprintf("the WAL does not lead to segment %s", c.Name(end))),
	}, nil
}

// recordFrom returns the segment in which the first record at or after lsn ends.
func (c *Chain) recordFrom(ctx context.Context, r SegmentRun, lsn LSN) (wal.Segment, bool, error) {
	for n := max(r.First, c.Size.Holding(lsn)); n <= r.Last; n++ {
		if info, err := c.Contents(ctx, n); err != nil || info.LastRecord >= lsn {
			return n, err == nil, err
		}
	}
	return 0, false, nil
}

// point finds the restore point with a name, and the segment in which it ends.
func (c *Chain) point(ctx context.Context, name string) (LSN, wal.Segment, error) {
	points, err := c.Reader.Points(ctx, name)
	found := slices.Sorted(maps.Keys(points))
	// Recovery cannot meet a point that lies before every backup.
	for len(found) > 1 && !slices.ContainsFunc(c.Bases, func(b Backup) bool { return b.Start.LSN <= found[0] }) {
		found = found[1:]
	}
	switch {
	case len(found) == 1:
		return found[0], points[found[0]], nil
	case len(found) > 1:
		return 0, 0, obstacle(fmt.Sprintf("%d restore points are named %q, at %s; restore to one of those LSNs", len(found), name, found))
	case err != nil:
		return 0, 0, err
	}
	return 0, 0, obstacle(fmt.Sprintf("the archive has no restore point named %q", name))
}
