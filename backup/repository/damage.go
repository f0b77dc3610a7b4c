package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/wal"
)

const (
	// maxDamage bounds the list in a catalog.
	maxDamage = 100
	// listedParts bounds what a catalog lists of backups on which no window rests and that nobody has found damaged.
	listedParts = 10_000
)

func damageOf(name string, id backup.ID, flaw error) backup.Damage {
	problem := flaw.Error()
	if _, after, found := strings.Cut(problem, name+": "); found {
		problem = after
	}
	if problem == backup.ErrNotFound.Error() {
		problem = "missing"
	}
	return backup.Damage{Object: name, Backup: id, Problem: fmt.Sprintf("%.300s", problem)}
}

// Describe lists what a restore along the lineage might want and could not use: WAL, then backups, each oldest first.
func (c *chain) Describe(ctx context.Context, catalog *backup.Catalog) error {
	for _, o := range c.walObjects {
		catalog.WALBytes += o.Size
	}
	damage := c.walDamage()
	walEntries := len(damage)
	for id, flaw := range c.damaged {
		damage = append(damage, damageOf(manifestName(id), id, flaw))
	}
	parts := 0
	for i, b := range slices.Backward(c.Bases) {
		if parts += c.backups[b.ID].Parts; parts <= listedParts || c.hasNote(b.ID) {
			if _, err := c.Whole(ctx, b); err != nil {
				return err
			}
		}
		if flaw := c.partFlaws[b.ID]; flaw.err != nil {
			damage = append(damage, damageOf(flaw.name, b.ID, flaw.err))
		} else if c.Usable(b) || c.Span(b).Last > c.End() {
			continue
		}
		catalog.Backups[i].Damaged, catalog.Backups[i].Verified = true, false
	}
	slices.SortFunc(damage[walEntries:], func(a, b backup.Damage) int { return strings.Compare(string(a.Backup), string(b.Backup)) })
	catalog.Damage = damage[max(0, len(damage)-maxDamage):]
	return nil
}

func (c *chain) hasNote(id backup.ID) bool {
	return slices.ContainsFunc(c.notes, func(o backup.Object) bool { return strings.HasPrefix(o.Key, damagedName(dataFolderOf(id))) })
}

func (c *chain) walDamage() (damage []backup.Damage) {
	written := c.written()
	for i, branch := range c.Lineage {
		// An ancestor's history file may be older than the archive.
		file := branch.Timeline.HistoryFile()
		if _, archived := c.files[file]; !archived && (c.unusable[file] != nil || i > 0 && written[branch.Timeline]) {
			damage = append(damage, c.historyDamage(branch.Timeline))
		}
	}
	for _, file := range slices.Sorted(maps.Keys(c.unusable)) {
		n, found := c.Number(file)
		if found && slices.ContainsFunc(c.Bases, func(b backup.Backup) bool { return c.Span(b).First <= n }) {
			damage = append(damage, damageOf(walName(file), "", c.unusable[file]))
		}
	}
	return damage
}

func (c *chain) historyDamage(timeline backup.Timeline) backup.Damage {
	file := timeline.HistoryFile()
	return damageOf(walName(file), "", cmp.Or(c.unusable[file], backup.ErrNotFound))
}

// withholdWindows takes the windows out of a catalog that only somebody who knows the lineage could restore.
func (c *chain) withholdWindows(ctx context.Context, catalog *backup.Catalog) error {
	_, err := c.lineage(ctx, c.from, nil)
	if !errors.Is(err, backup.ErrUnreachable) && !definite(err) {
		return err
	}
	catalog.Windows, catalog.GuidedWindows = []backup.Window{}, catalog.Windows
	if missing := c.historyDamage(c.highest()); !slices.Contains(catalog.Damage, missing) {
		catalog.Damage = slices.Insert(catalog.Damage, 0, missing)
	}
	return nil
}

// detours are the flaws that made a plan start from an older backup than it might have.
func (c *chain) detours(base backup.Backup, target backup.Target) (detours []string) {
	add := func(id backup.ID, flaw error) {
		detours = append(detours, fmt.Sprintf("the restore starts from backup %s, as the later %s cannot be used: %v", base.ID, id, flaw))
	}
	for _, id := range slices.Sorted(maps.Keys(c.damaged)) {
		_, elsewhere := c.backups[id]
		if elsewhere && id == base.ID {
			detours = append(detours, fmt.Sprintf("another repository made up for this: %v", c.damaged[id]))
		} else if !elsewhere && id > base.ID && (target.Time.IsZero() || string(id) < target.Time.UTC().Format(idTimeLayout)) {
			add(id, c.damaged[id])
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.partFlaws)) {
		if flaw := c.partFlaws[id].err; flaw != nil {
			add(id, flaw)
		}
	}
	return detours
}

// lacks reports whether an object that is not in the archive should be.
func (inv *inventory) lacks(name string) bool {
	if folder, isPart := strings.CutPrefix(path.Dir(name), dataFolder); isPart {
		_, complete := inv.backups[backup.ID(folder)]
		return complete
	}
	file := path.Base(name)
	if wal.IsHistory(file) {
		return inv.written()[wal.TimelineOf(file)]
	}
	return inv.firstSegment < file && file < inv.lastSegment
}
