package repository

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

type plan struct {
	summary backup.Summary
	parts   int
	lineage backup.Lineage
	from    *mirrors
}

func (s source) Plan(ctx context.Context, target backup.Target) (backup.Plan, error) {
	c, err := s.settledChain(ctx, target.Lineage, true)
	if err != nil {
		return nil, err
	}
	return c.plan(ctx, target)
}

func (c *chain) plan(ctx context.Context, target backup.Target) (backup.Plan, error) {
	summary, err := c.Plan(ctx, target)
	if errors.Is(err, backup.ErrUnreachable) {
		return nil, errors.Join(err, c.unanswered, errors.Join(slices.Collect(maps.Values(c.damaged))...))
	} else if err != nil {
		return nil, err
	}
	base := c.backups[summary.Backup.ID]
	if err := base.header.CheckKey(base.archive.repo.key); err != nil {
		return nil, base.archive.about(base.header.Name, err)
	}
	summary.Repository, summary.Settings = base.archive.Repository(), c.from.settingsSince(ctx, base.Started)
	c.from.addDetour(c.detours(base.Backup, target)...)
	return &plan{summary, base.Parts, c.Lineage, c.from}, nil
}

func (p *plan) Summary() backup.Summary {
	summary := p.summary
	summary.WAL, summary.Detours = slices.Clone(summary.WAL), p.from.detoursSoFar()
	return summary
}

func (p *plan) FetchWAL(ctx context.Context, name string, w io.Writer) error {
	if !wal.IsHistory(name) || !slices.Contains(p.summary.WAL, name) {
		return p.from.fetchWAL(ctx, name, w)
	}
	var archived bytes.Buffer
	err := p.from.fetchWAL(ctx, name, &archived)
	if err == nil {
		_, err = archived.WriteTo(w)
	}
	if !definite(err) {
		return err
	}
	if !errors.Is(err, backup.ErrNotFound) {
		p.from.addDetour(fmt.Sprintf("the restore does without a history file: %v", err))
	}
	return backup.WriteHistory(w, p.lineage, name)
}

// NewSource restores from archives of one database, in order of preference. Its
// catalog is that of the first one that answers. Its plans draw on all of them, for
// an object that is missing or damaged and for an archive that is down.
func NewSource(archives ...*Archive) backup.Source { return source(slices.Clone(archives)) }

type source []*Archive

// Catalog lists what can be restored along a lineage, which is that of the highest
// timeline if it is empty. Backups and WAL of abandoned branches do not count. It
// reads a few listings and headers.
func (a *Archive) Catalog(ctx context.Context, lineage backup.Lineage) (backup.Catalog, error) {
	return NewSource(a).Catalog(ctx, lineage)
}

func (s source) Catalog(ctx context.Context, lineage backup.Lineage) (backup.Catalog, error) {
	c, err := s.settledChain(ctx, lineage, false)
	if err != nil {
		return backup.Catalog{}, err
	}
	catalog, err := c.Catalog(ctx)
	if catalog.SystemID = s[0].system; err == nil && len(lineage) > 0 {
		err = c.withholdWindows(ctx, &catalog)
	}
	return catalog, err
}

// settledChain looks again if it may have caught segments arriving out of order.
func (s source) settledChain(ctx context.Context, lineage backup.Lineage, merge bool) (*chain, error) {
	for wait := 100 * time.Millisecond; ; wait *= 3 {
		inv, from, err := s.survey(ctx, merge)
		if err != nil {
			return nil, err
		}
		if err := inv.wrongKey(); err != nil {
			return nil, err
		}
		c, err := newChain(ctx, inv, from, lineage)
		if err != nil || wait > time.Second || !c.unsettled() || !watch.Sleep(ctx, wait, nil) {
			return c, err
		}
	}
}

// survey returns the inventory of the first archive that answers or, if merge, of
// all that do, and where to read their objects.
func (s source) survey(ctx context.Context, merge bool) (*inventory, *mirrors, error) {
	if len(s) == 0 {
		return nil, nil, errors.New("there is no repository to read")
	}
	inventories, failures := s.inventories(ctx, merge)
	if err := ctx.Err(); err != nil {
		return nil, nil, errors.Join(append(failures, err)...)
	}
	var all *inventory
	from := newMirrors(s...)
	for i, inv := range inventories {
		switch from.inventories[s[i]] = inv; {
		case inv == nil:
			from.demote(s[i])
		case !merge:
			return inv, newMirrors(s[i]), nil
		case all == nil:
			all = inv
		default:
			all = merged(all, inv)
		}
	}
	if all == nil {
		return nil, nil, errors.Join(failures...)
	}
	all.unanswered = errors.Join(failures...)
	return all, from, nil
}

// inventories asks all archives at once. When one has answered, the rest have its
// repository's patience left.
func (s source) inventories(ctx context.Context, wantAll bool) ([]*inventory, []error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	inventories, failures := make([]*inventory, len(s)), make([]error, len(s))
	finished := make(chan int, len(s))
	var asking sync.WaitGroup
	for i, a := range s {
		asking.Go(func() {
			inv, err := a.inventory(ctx, false)
			if failures[i] = err; err == nil {
				inventories[i] = inv
			}
			finished <- i
		})
	}
	done, preferred := make([]bool, len(s)), 0
	for range s {
		i := <-finished
		if done[i] = true; inventories[i] != nil {
			defer time.AfterFunc(s[i].repo.patience, cancel).Stop()
		}
		for ; !wantAll && preferred < len(s) && done[preferred]; preferred++ {
			if inventories[preferred] != nil {
				cancel()
			}
		}
	}
	asking.Wait()
	return inventories, failures
}
