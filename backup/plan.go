package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/wal"
)

type plan struct {
	summary Summary
	parts   int
	lineage Lineage
	from    *mirrors
}

func (s source) Plan(ctx context.Context, target Target) (Plan, error) {
	if timed, named := !target.Time.IsZero(), target.Name != ""; timed && named || (timed || named) && target.LSN != 0 {
		return nil, errors.New("a restore has one target: a time, an LSN or a restore point")
	}
	c, err := s.settledChain(ctx, target.Lineage, true)
	if err != nil {
		return nil, err
	}
	return c.plan(ctx, target)
}

func (c *chain) plan(ctx context.Context, target Target) (Plan, error) {
	base, last, err := c.route(ctx, target)
	if why, found := errors.AsType[obstacle](err); found {
		return nil, c.explain(ctx, why)
	} else if err != nil {
		return nil, err
	}
	if err := base.header.checkKey(base.archive.repo.key); err != nil {
		return nil, base.archive.about(base.header.Name, err)
	}
	summary := Summary{Repository: base.archive.Repository(), Backup: base.Backup, Timeline: c.lineage.Current(), SegmentBytes: int64(c.size)}
	if summary.End, _, err = c.lastCommit(ctx, segmentRun{base.first(), last}); err != nil {
		return nil, err
	}
	for _, branch := range c.lineage {
		if branch.Timeline > 1 {
			summary.WAL = append(summary.WAL, branch.Timeline.HistoryFile())
		}
	}
	for n := base.first(); n <= last; n++ {
		summary.WAL = append(summary.WAL, c.name(n))
	}
	summary.Settings = c.from.settingsSince(ctx, base.Started)
	c.from.addDetour(c.detours(base, target)...)
	return &plan{summary, base.Parts, c.lineage, c.from}, nil
}

// explain turns an obstacle into [ErrUnreachable], with what can be restored instead
// and any damage that may be the real cause.
func (c *chain) explain(ctx context.Context, why obstacle) error {
	catalog, err := c.catalog(ctx, "")
	var windows []string
	for _, w := range catalog.Windows {
		windows = append(windows, fmt.Sprintf("from %s to %s", moment(w.From), moment(w.To)))
	}
	var instead string
	if len(windows) > 0 {
		instead = "; what can be restored is " + strings.Join(windows, ", and ")
	}
	causes := []error{fmt.Errorf("%w: %w%s", ErrUnreachable, why, instead), err, c.unanswered}
	return errors.Join(slices.Concat(causes, c.flaws, slices.Collect(maps.Values(c.damaged)))...)
}

func (p *plan) Summary() Summary {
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
	if !errors.Is(err, ErrNotFound) {
		p.from.addDetour(fmt.Sprintf("the restore does without a history file: %v", err))
	}
	// The lineage says all that a history file would, and an ancestor's may be older
	// than the archive.
	history := "# Written from the lineage of a restore.\n"
	for i := 0; p.lineage[i].Timeline != wal.TimelineOf(name); i++ {
		history += fmt.Sprintf("%d\t%s\tno reason recorded\n", p.lineage[i].Timeline, p.lineage[i+1].LSN)
	}
	_, err = io.WriteString(w, history)
	return err
}
