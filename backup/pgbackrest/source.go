package pgbackrest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/wal"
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
	return t.Catalog(ctx)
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
	if lineage, err = archive.lineage(ctx, lineage); err != nil {
		return nil, err
	}
	t := &walChain{archive: archive, system: id}
	t.Chain = backup.Chain{Reader: t, Lineage: lineage, Stanza: s.stanza.Name}
	for _, b := range stanza.backups(id) {
		if lineage.Contains(b.Start) && lineage.Contains(b.Stop) {
			t.backups, t.Bases = append(t.backups, b), append(t.Bases, b.Backup)
		}
	}
	if len(t.Bases) == 0 {
		return t, nil
	}
	return t, t.findWAL(ctx)
}

// lineage completes the given one. With none given, it is that of the highest timeline.
func (a *archive) lineage(ctx context.Context, given backup.Lineage) (backup.Lineage, error) {
	written, highest := map[backup.Timeline]bool{}, backup.Timeline(1)
	for name := range a.files {
		written[wal.TimelineOf(name)], highest = true, max(highest, wal.TimelineOf(name))
	}
	if len(given) == 0 {
		given = backup.Lineage{{Timeline: highest}}
	}
	return backup.CompleteLineage(given, written, func(timeline backup.Timeline) (backup.Lineage, bool, error) {
		if !a.has(timeline.HistoryFile()) {
			return nil, false, fmt.Errorf("the stanza %s lacks %s", a.stanza.Name, timeline.HistoryFile())
		}
		text, err := a.fetch(ctx, timeline.HistoryFile())
		if err != nil {
			return nil, true, err
		}
		ancestors, err := wal.ParseHistory(timeline, string(text))
		return ancestors, true, err
	})
}

type plan struct {
	*archive
	lineage backup.Lineage
	base    baseBackup
	summary backup.Summary
}

// Plan reads a few segments to find a time in them, and perhaps many to find a restore point.
func (s source) Plan(ctx context.Context, target backup.Target) (backup.Plan, error) {
	t, err := s.survey(ctx, target.Lineage)
	if err != nil {
		return nil, err
	}
	summary, err := t.Plan(ctx, target)
	if err != nil {
		return nil, err
	}
	base := t.base(summary.Backup.ID)
	summary.Repository = Repository
	if summary.Settings, err = t.settingsSince(ctx, base); err != nil {
		summary.Detours = []string{fmt.Sprintf("the restore does without a record of the database's settings: %v", err)}
	}
	return &plan{t.archive, t.Lineage, base, summary}, nil
}

func (p *plan) Summary() backup.Summary {
	summary := p.summary
	summary.WAL = slices.Clone(summary.WAL)
	return summary
}

func (p *plan) FetchWAL(ctx context.Context, name string, w io.Writer) error {
	if !p.has(name) && slices.ContainsFunc(p.lineage, func(b backup.Position) bool { return b.Timeline.HistoryFile() == name }) {
		return backup.WriteHistory(w, p.lineage, name)
	}
	return Log{p.archive}.FetchWAL(ctx, name, w)
}
