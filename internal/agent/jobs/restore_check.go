package jobs

import (
	"context"
	"errors"
	"fmt"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/inspect"
)

// CheckRestore is the dry run of a restore in place. A node that is given no job only checks that it can keep its data.
func (r *Runner) CheckRestore(ctx context.Context, order model.JobOrder) (plan summary.ReplacePlan, err error) {
	ctx, cancel := context.WithTimeout(ctx, api.ReplaceWait)
	defer cancel()
	t, live := &task{JobOrder: order, Runner: r}, postgres.Instance{DataDir: order.DataDir}
	t.order.Set(order)
	if err := canReplace(live); err != nil {
		return plan, err
	}
	warn := func(format string, args ...any) { plan.Warnings = append(plan.Warnings, fmt.Sprintf(format, args...)) }
	if err := live.CheckRoom(); err != nil {
		warn("on %s, %v", r.Dir.Identity.Name, err)
	}
	if order.Job.Kind == "" {
		return plan, nil
	}
	key, err := r.Dir.BackupKey()
	if err != nil {
		return plan, err
	}
	source, err := t.restoreSource(ctx, key)
	if err != nil {
		return plan, err
	}
	result, err := restore.DryRun(ctx, source, live.RestoredDir(0), t.restoreOptions(live))
	if errors.Is(err, backup.ErrUnreachable) && t.Primary != "" {
		// The target may be in the segment that is still being written.
		unflushed := t.flush(ctx)
		if result, err = restore.DryRun(ctx, source, live.RestoredDir(0), t.restoreOptions(live)); err != nil && unflushed != nil {
			err = fmt.Errorf("%w; and the primary's newest WAL may not be archived: %w", err, unflushed)
		}
	}
	if err != nil && ctx.Err() != nil {
		// A slow repository must not keep anybody from restoring.
		warn("the repositories have not answered within %s, so only the run itself will check the target", api.ReplaceWait)
		return plan, nil
	} else if err != nil {
		return plan, errors.New(brief(err))
	}
	found := result.Summary
	plan.Repository, plan.Timeline, plan.Segments = found.Repository, found.Timeline, len(found.Segments())
	plan.Backup, plan.Finished, plan.Bytes = string(found.Backup.ID), found.Backup.Finished, found.Backup.Bytes
	if result.Left {
		warn("%v", restore.OtherTimeline(found.Timeline))
	}
	for _, name := range t.subscriptions(ctx) {
		warn("the subscription %s will miss all that it has received since the target, which its publisher does not send again", name)
	}
	return plan, nil
}

// subscriptions are those of the node's database, if that runs.
func (t *task) subscriptions(ctx context.Context) (names []string) {
	if t.Node != nil && t.Node.Get().End.LSN != 0 {
		names, _ = inspect.Subscriptions(ctx, t.Node.Get().Instance)
	}
	return names
}
