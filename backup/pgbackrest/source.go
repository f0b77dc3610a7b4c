package pgbackrest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
)

// Source restores a database from the stanza's repositories. An empty id stands
// for the database with the newest backup.
func (s Stanza) Source(id backup.SystemID) backup.Source { return source{s, id} }

type source struct {
	stanza Stanza
	id     backup.SystemID
}

// Catalog reads the last segments of each unbroken stretch of WAL, since
// pgBackRest does not record when commits happened.
func (s source) Catalog(ctx context.Context, lineage backup.Lineage) (backup.Catalog, error) {
	t, err := s.survey(ctx, lineage)
	if err != nil {
		return backup.Catalog{}, err
	}
	return t.catalog(ctx)
}

// survey lists the backups before the WAL, so that the WAL of each is seen.
func (s source) survey(ctx context.Context, lineage backup.Lineage) (*walChain, error) {
	stanza, err := s.stanza.info(ctx)
	if err != nil {
		return nil, err
	}
	id := cmp.Or(s.id, stanza.newestSystem())
	if !stanza.knows(id) {
		return nil, fmt.Errorf("the stanza %s is for the database with system identifier %s, and has nothing of %s; name the right stanza",
			s.stanza.Name, stanza.newestSystem(), id)
	}
	archive, err := s.stanza.list(ctx, stanza, id, "")
	if err != nil {
		return nil, err
	}
	t := &walChain{archive: archive, system: id, contents: map[wal.Segment]xlog.Contents{}}
	if t.lineage, err = archive.lineage(ctx, lineage); err != nil {
		return nil, err
	}
	t.bases = slices.DeleteFunc(stanza.backups(id), func(b baseBackup) bool {
		return !t.lineage.Contains(b.Start) || !t.lineage.Contains(b.Stop)
	})
	if len(t.bases) == 0 {
		return t, nil
	}
	return t, t.findStretches(ctx)
}

// lineage completes the given one from the newest history file that it has in
// the archive. With none given, it is that of the highest timeline.
func (a *archive) lineage(ctx context.Context, given backup.Lineage) (backup.Lineage, error) {
	timelines := map[backup.Timeline]bool{}
	for name := range a.files {
		timelines[wal.TimelineOf(name)] = true
	}
	archived := slices.Sorted(maps.Keys(timelines))
	if len(given) == 0 {
		given = backup.Lineage{{Timeline: slices.Max(append(archived, 1))}}
	}
	var known backup.Lineage
	for i, branch := range slices.Backward(given) {
		if name := branch.Timeline.HistoryFile(); a.has(name) {
			text, err := a.fetch(ctx, name)
			if err != nil {
				return nil, err
			}
			ancestors, err := wal.ParseHistory(branch.Timeline, string(text))
			return append(ancestors, known...), err
		}
		oldest := i == 0 && (len(given) > 1 || len(archived) == 0 || branch.Timeline <= archived[0])
		if branch.LSN != 0 || oldest {
			known = slices.Insert(known, 0, branch)
		} else if i == 0 || timelines[branch.Timeline] {
			return nil, fmt.Errorf("%w: the stanza %s lacks %s, so nothing says where timeline %d began",
				backup.ErrUnreachable, a.stanza.Name, branch.Timeline.HistoryFile(), branch.Timeline)
		}
	}
	return known, nil
}

func (t *walChain) catalog(ctx context.Context) (backup.Catalog, error) {
	catalog := backup.Catalog{
		SystemID: t.system, Timeline: t.lineage.Current(), WALBytes: t.bytes,
		Backups: []backup.Backup{}, Windows: []backup.Window{}, Gaps: []backup.Gap{},
	}
	for _, b := range t.bases {
		catalog.Backups = append(catalog.Backups, b.Backup)
	}
	for i, s := range t.stretches {
		gap := segmentRun{s.last + 1, t.end}
		if i+1 < len(t.stretches) {
			gap.last = t.stretches[i+1].first - 1
		}
		if len(catalog.Windows)+len(catalog.Gaps) == 0 && t.expired(s, gap) {
			continue
		}
		newest, _, err := t.lastCommit(ctx, s)
		if err != nil {
			return backup.Catalog{}, err
		}
		t.addWindow(&catalog, s, newest)
		if gap.first <= gap.last {
			after := cmp.Or(newest, t.bases[0].Started)
			catalog.Gaps = append(catalog.Gaps, backup.Gap{After: after, First: t.name(gap.first), Last: t.name(gap.last)})
		}
	}
	return catalog, nil
}

// expired recognises what repo-retention-archive leaves of an old backup's WAL:
// just enough to make it consistent, and then nothing until the next backup.
func (t *walChain) expired(kept, gap segmentRun) bool {
	return slices.ContainsFunc(t.bases, func(b baseBackup) bool { return t.span(b).last == kept.last }) &&
		slices.ContainsFunc(t.bases, func(b baseBackup) bool { return t.span(b).first == gap.last+1 })
}

func (t *walChain) addWindow(catalog *backup.Catalog, s segmentRun, newest time.Time) {
	served := slices.DeleteFunc(slices.Clone(t.bases), func(b baseBackup) bool { return !s.covers(t.span(b)) })
	if len(served) == 0 || !newest.After(served[0].Finished) {
		return
	}
	// Recovery stops at the first commit after its target, so there must be one.
	catalog.Windows = append(catalog.Windows, backup.Window{From: served[0].Finished, To: newest.Add(-time.Microsecond), Backup: served[0].ID})
	until := s.last
	for _, b := range slices.Backward(served) {
		catalog.WorstReplayBytes = max(catalog.WorstReplayBytes, int64(t.size.Start(until+1)-b.Start.LSN))
		until = t.span(b).last
	}
}
