package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// obstacle is why a target cannot be reached.
type obstacle string

func (o obstacle) Error() string { return string(o) }

func moment(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// goal is a target in terms of an archive.
type goal struct {
	text string
	// follows reports whether the target lies after the end of a backup.
	follows func(storedBackup) bool
	// within returns the last segment that recovery needs, if that lies in the run.
	within func(segmentRun) (wal.Segment, bool, error)
	// tooLate is the obstacle when no segment is missing.
	tooLate obstacle
}

// route returns the newest backup from which the target can be reached, and the
// last segment to replay.
func (c *chain) route(ctx context.Context, target Target) (storedBackup, wal.Segment, error) {
	if len(c.bases) == 0 {
		return storedBackup{}, 0, obstacle(fmt.Sprintf("there is no complete backup in the history of timeline %d", c.lineage.Current()))
	}
	g, err := c.goal(ctx, target)
	if err != nil {
		return storedBackup{}, 0, err
	}
	var why obstacle
	for _, b := range slices.Backward(c.bases) {
		if !g.follows(b) {
			continue
		}
		last, blocked, err := c.routeFrom(ctx, b, g)
		if blocked == "" || err != nil {
			return b, last, err
		}
		why = cmp.Or(why, blocked)
	}
	if oldest := c.bases[0]; why == "" {
		why = obstacle(fmt.Sprintf("%s is before the end of the oldest backup, %s at %s", g.text, oldest.Stop.LSN, moment(oldest.Finished)))
	}
	return storedBackup{}, 0, why
}

// routeFrom returns the last segment to replay on a backup, or why it cannot serve.
func (c *chain) routeFrom(ctx context.Context, b storedBackup, g goal) (wal.Segment, obstacle, error) {
	missing := c.firstMissing(b.first())
	if c.usable(b) {
		last, found, err := g.within(segmentRun{b.last(), missing - 1})
		if err != nil {
			return 0, "", err
		}
		if found {
			if whole, err := c.whole(ctx, b); !whole {
				return 0, obstacle(fmt.Sprintf("part of backup %s is missing or damaged", b.ID)), err
			}
			return last, "", nil
		}
	}
	switch {
	case missing < c.size.Holding(c.expired):
		return 0, obstacle(fmt.Sprintf("the WAL between backup %s and %s has expired", b.ID, g.text)), nil
	case c.unusable[c.name(missing)] != nil:
		if flaw := c.unusable[c.name(missing)]; !slices.Contains(c.flaws, flaw) {
			c.flaws = append(c.flaws, flaw)
		}
		return 0, obstacle(fmt.Sprintf("WAL segment %s cannot be used, between backup %s and %s", c.name(missing), b.ID, g.text)), nil
	case missing <= c.end() || !c.usable(b):
		return 0, obstacle(fmt.Sprintf("WAL segment %s is missing between backup %s and %s", c.name(missing), b.ID, g.text)), nil
	}
	return 0, g.tooLate, nil
}

func (c *chain) goal(ctx context.Context, target Target) (goal, error) {
	switch {
	case !target.Time.IsZero():
		// PostgreSQL rounds a target to microseconds, which may move it onto a commit.
		rounded := target.Time.Round(time.Microsecond)
		return goal{
			text:    moment(target.Time),
			follows: func(b storedBackup) bool { return !b.Finished.After(target.Time) },
			within:  func(r segmentRun) (wal.Segment, bool, error) { return c.commitAfter(ctx, r, rounded) },
			tooLate: obstacle("the archive has no commit after " + moment(target.Time) + ", so that is in the future or archiving has stopped"),
		}, nil
	case target.LSN != 0:
		return goal{
			text:    "LSN " + target.LSN.String(),
			follows: func(b storedBackup) bool { return b.Stop.LSN <= target.LSN },
			within:  func(r segmentRun) (wal.Segment, bool, error) { return c.recordFrom(ctx, r, target.LSN) },
			tooLate: obstacle(fmt.Sprintf("the archive ends at %s, with no record at or after %s", c.size.Start(c.end()+1), target.LSN)),
		}, nil
	case target.Name != "":
		lsn, last, err := c.point(ctx, target.Name)
		return goal{
			text:    fmt.Sprintf("restore point %q", target.Name),
			follows: func(b storedBackup) bool { return b.Stop.LSN <= lsn },
			within:  func(r segmentRun) (wal.Segment, bool, error) { return last, last <= r.last, nil },
			tooLate: obstacle(fmt.Sprintf("WAL segment %s, which holds restore point %q, is missing", c.name(last), target.Name)),
		}, err
	}
	end := c.end()
	return goal{
		text:    "the latest moment",
		follows: func(storedBackup) bool { return true },
		within:  func(r segmentRun) (wal.Segment, bool, error) { return end, end == r.last, nil },
		tooLate: obstacle(fmt.Sprintf("the WAL does not lead to segment %s", c.name(end))),
	}, nil
}

// recordFrom returns the segment in which the first record at or after lsn ends.
func (c *chain) recordFrom(ctx context.Context, r segmentRun, lsn LSN) (wal.Segment, bool, error) {
	for n := max(r.first, c.size.Holding(lsn)); n <= r.last; n++ {
		if info, err := c.info(ctx, n); err != nil || info.LastRecord >= lsn {
			return n, err == nil, err
		}
	}
	return 0, false, nil
}

// point finds the restore point with a name, and the segment in which it ends.
func (c *chain) point(ctx context.Context, name string) (LSN, wal.Segment, error) {
	points := map[LSN]wal.Segment{}
	var failures []error
	for _, a := range c.from.inOrder() {
		listing, cancel := context.WithTimeout(ctx, a.repo.patience)
		objects, err := a.list(listing, pointFolder(a.system, name))
		cancel()
		failures = append(failures, err)
		for _, o := range objects {
			if file, lsn, _ := strings.Cut(path.Base(o.Key), "."); wal.IsSegment(file) && c.name(c.size.Number(file)) == file {
				points[hexLSN(lsn)] = c.size.Number(file)
			}
		}
	}
	found := slices.Sorted(maps.Keys(points))
	// Recovery cannot meet a point that lies before every backup.
	for len(found) > 1 && !slices.ContainsFunc(c.bases, func(b storedBackup) bool { return b.Start.LSN <= found[0] }) {
		found = found[1:]
	}
	switch err := errors.Join(failures...); {
	case len(found) == 1:
		return found[0], points[found[0]], nil
	case len(found) > 1:
		return 0, 0, obstacle(fmt.Sprintf("%d restore points are named %q, at %s; restore to one of those LSNs", len(found), name, found))
	case err != nil:
		return 0, 0, err
	}
	return 0, 0, obstacle(fmt.Sprintf("the archive has no restore point named %q", name))
}
