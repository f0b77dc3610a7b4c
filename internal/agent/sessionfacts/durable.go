package sessionfacts

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// progress is how far a primary's log is safe.
type progress struct {
	flushed wal.Position
	// durable is the end of the last commit that PostgreSQL would acknowledge by now.
	durable wal.LSN
}

// progressQuery fails in recovery. The standby that counts is the last of as many as synchronous_standby_names asks for.
const progressQuery = `
	select pg_walfile_name(flushed), (flushed - '0/0')::bigint, (case when names = '' then flushed else least(flushed, coalesce((
		select case when applies then replay_lsn else flush_lsn end from pg_stat_replication where sync_state in ('sync', 'quorum')
		order by 1 desc nulls last
		offset greatest(substring(names from '(?i)^\s*(?:any|first)?\s*(\d+)\s*\(')::int, 1) - 1 limit 1), '0/0')) end - '0/0')::bigint
	from pg_current_wal_flush_lsn() as flushed, current_setting('synchronous_standby_names') as names,
		(select current_setting('synchronous_commit') = 'remote_apply' or exists (
			select from pg_db_role_setting, unnest(setconfig) as s where lower(s) = 'synchronous_commit=remote_apply') as applies) as a`

func (f *Facts) readProgress(ctx context.Context) (progress, error) {
	return f.progress.get(ctx, "", func() (p progress, err error) {
		var segment string
		if err = f.session.row(ctx, progressQuery, nil, &segment, &p.flushed.LSN, &p.durable); err == nil {
			p.flushed.Timeline = wal.TimelineOf(segment)
		}
		return p, err
	})
}

// awaitDurable waits until the log up to a position is as durable as an acknowledged commit, and reports whether it is.
func (f *Facts) awaitDurable(ctx context.Context, upTo wal.Position, deadline time.Time) (durable bool, err error) {
	for {
		p, err := f.readProgress(ctx)
		switch {
		case err != nil:
			return false, err
		case p.flushed.Timeline != upTo.Timeline:
			return false, unavailable("PostgreSQL has left timeline %d", upTo.Timeline)
		case p.durable >= upTo.LSN:
			return true, nil
		case time.Now().After(deadline) || !watch.Sleep(ctx, lookEvery, nil):
			return false, ctx.Err()
		}
	}
}

// Durable reports whether all that the primary has flushed by now becomes, within a second, as durable as an acknowledged commit.
func (f *Facts) Durable(ctx context.Context, q api.DurableQuestion) (durable bool, err error) {
	deadline := time.Now().Add(patience)
	if _, err := f.awaitEpoch(ctx, q.Epoch, deadline); err != nil {
		return false, err
	}
	err = persist(ctx, deadline, func() error {
		p, err := f.readProgress(ctx)
		if err == nil {
			durable, err = f.awaitDurable(ctx, p.flushed, deadline)
		}
		return err
	})
	if err == nil {
		_, err = f.inEpoch(q.Epoch)
	}
	return durable && err == nil, err
}
