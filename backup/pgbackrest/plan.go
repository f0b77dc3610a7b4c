package pgbackrest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/wal"
)

type plan struct {
	*archive
	lineage backup.Lineage
	base    baseBackup
	summary backup.Summary
}

// Plan reads a few segments to find a time in them, and perhaps many to find a restore point.
func (s source) Plan(ctx context.Context, target backup.Target) (backup.Plan, error) {
	if timed, named := !target.Time.IsZero(), target.Name != ""; timed && named || target.LSN != 0 && (timed || named) {
		return nil, errors.New("a restore has one target: a time, an LSN or a restore point")
	}
	t, err := s.survey(ctx, target.Lineage)
	if err != nil {
		return nil, err
	}
	base, last, err := t.route(ctx, target)
	if errors.Is(err, backup.ErrUnreachable) {
		return nil, t.explain(ctx, err)
	} else if err != nil {
		return nil, err
	}
	needed := segmentRun{t.span(base).first, last}
	summary := backup.Summary{Repository: Repository, Backup: base.Backup, Timeline: t.lineage.Current(), SegmentBytes: int64(t.size)}
	for _, branch := range t.lineage {
		if branch.Timeline > 1 {
			summary.WAL = append(summary.WAL, branch.Timeline.HistoryFile())
		}
	}
	for n := needed.first; n <= needed.last; n++ {
		summary.WAL = append(summary.WAL, t.name(n))
	}
	if summary.End, _, err = t.lastCommit(ctx, needed); err != nil {
		return nil, err
	}
	if summary.Settings, err = t.settingsSince(ctx, base); err != nil {
		summary.Detours = []string{fmt.Sprintf("the restore does without a record of the database's settings: %v", err)}
	}
	return &plan{t.archive, t.lineage, base, summary}, nil
}

func unreachable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", backup.ErrUnreachable, fmt.Sprintf(format, args...))
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// route returns the newest backup that leads to the target, and the last segment to replay.
func (t *walChain) route(ctx context.Context, target backup.Target) (baseBackup, wal.Segment, error) {
	if len(t.bases) == 0 {
		return baseBackup{}, 0, unreachable("the stanza %s has no backup in the history of timeline %d", t.stanza.Name, t.lineage.Current())
	}
	goal, err := t.resolve(ctx, &target)
	if err != nil {
		return baseBackup{}, 0, err
	}
	var why error
	for _, b := range slices.Backward(t.bases) {
		if target.LSN != 0 && b.Stop.LSN > target.LSN || !target.Time.IsZero() && b.Finished.After(target.Time) {
			continue
		}
		span := t.span(b)
		missing := span.first
		if i := slices.IndexFunc(t.stretches, func(s segmentRun) bool { return s.covers(segmentRun{span.first, span.first}) }); i >= 0 {
			missing = t.stretches[i].last + 1
		}
		if missing > span.last {
			if last, err := t.locate(ctx, segmentRun{span.last, missing - 1}, target); last != 0 || err != nil {
				return b, last, err
			}
		}
		if missing <= max(t.end, span.last) {
			why = cmp.Or(why, unreachable("WAL segment %s is missing between backup %s and %s", t.name(missing), b.ID, goal))
		}
		why = cmp.Or(why, unreachable("the archive ends before %s, so that is in the future or archiving has stopped", goal))
	}
	oldest := t.bases[0]
	return baseBackup{}, 0, cmp.Or(why, unreachable("%s is before the end of the oldest backup, %s at %s",
		goal, oldest.Stop.LSN, stamp(oldest.Finished)))
}

// resolve puts a target into words, and gives a restore point its LSN.
func (t *walChain) resolve(ctx context.Context, target *backup.Target) (string, error) {
	switch {
	case !target.Time.IsZero():
		return stamp(target.Time), nil
	case target.LSN != 0:
		return "LSN " + target.LSN.String(), nil
	case target.Name == "":
		return "the latest moment", nil
	}
	found, err := t.points(ctx, target.Name)
	switch {
	case err != nil:
		return "", err
	case len(found) == 0:
		return "", unreachable("the archive has no restore point named %q", target.Name)
	case len(found) > 1:
		return "", unreachable("%d restore points are named %q, at %s; restore to one of those LSNs", len(found), target.Name, found)
	}
	target.LSN = found[0]
	return fmt.Sprintf("restore point %q", target.Name), nil
}

// locate returns the last segment that recovery needs, or zero if that is not in s.
func (t *walChain) locate(ctx context.Context, s segmentRun, target backup.Target) (wal.Segment, error) {
	switch {
	case !target.Time.IsZero():
		return t.commitAfter(ctx, s, target.Time.Round(time.Microsecond))
	case target.LSN != 0:
		return t.recordFrom(ctx, s, target.LSN)
	case s.last == t.end:
		return s.last, nil
	}
	return 0, nil
}

// explain adds what can be restored instead, and any damage that may be the real cause.
func (t *walChain) explain(ctx context.Context, why error) error {
	catalog, err := t.catalog(ctx)
	lead := "; what can be restored is"
	for _, w := range catalog.Windows {
		why = fmt.Errorf("%w%s from %s to %s", why, lead, stamp(w.From), stamp(w.To))
		lead = ", and"
	}
	return errors.Join(why, err, errors.Join(t.flaws...))
}

func (p *plan) Summary() backup.Summary {
	summary := p.summary
	summary.WAL = slices.Clone(summary.WAL)
	return summary
}

func (p *plan) FetchWAL(ctx context.Context, name string, w io.Writer) error {
	data, err := p.fetch(ctx, name)
	// An ancestor's history file may be older than the stanza, and the lineage says as much.
	if i := slices.IndexFunc(p.lineage, func(b backup.Position) bool { return b.Timeline.HistoryFile() == name }); i >= 0 && !p.has(name) {
		data, err = []byte("# Written from the lineage of a restore.\n"), nil
		for j, ancestor := range p.lineage[:i] {
			data = fmt.Appendf(data, "%d\t%s\tno reason recorded\n", ancestor.Timeline, p.lineage[j+1].LSN)
		}
	}
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}
