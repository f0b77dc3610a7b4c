package sessionfacts

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
)

var (
	committed    = api.CommitAnswer{Outcome: api.Committed}
	notCommitted = api.CommitAnswer{Outcome: api.NotCommitted}
)

func unknown(format string, args ...any) api.CommitAnswer {
	return api.CommitAnswer{Outcome: api.CommitUnknown, Why: fmt.Sprintf(format, args...)}
}

// LoginCheck reports whether a question's client would still be let in.
type LoginCheck func(context.Context) (bool, error)

type question struct {
	api.CommitQuestion
	admits   LoginCheck
	deadline time.Time
}

// Commit says what became of a transaction.
func (f *Facts) Commit(ctx context.Context, q api.CommitQuestion, admits LoginCheck) (answer api.CommitAnswer, err error) {
	deadline := time.Now().Add(patience)
	a, err := f.awaitEpoch(ctx, q.Epoch, deadline)
	if err != nil {
		return answer, err
	} else if a.SystemID != q.SystemID {
		return unknown("the transaction ran in system %s, and the primary is of system %s", q.SystemID, a.SystemID), nil
	}
	err = persist(ctx, deadline, func() (err error) {
		answer, err = f.decide(ctx, question{q, admits, deadline})
		return err
	})
	if err == nil {
		_, err = f.inEpoch(q.Epoch)
	}
	if err != nil {
		return api.CommitAnswer{}, err
	}
	return answer, nil
}

func (f *Facts) decide(ctx context.Context, q question) (answer api.CommitAnswer, err error) {
	if q.XID == 0 {
		answer = committed
		_, err = f.readProgress(ctx) // A standby fails here.
	} else if answer, err = f.decideHere(ctx, q); answer != notCommitted {
		return answer, err
	}
	if err != nil {
		return answer, err
	}
	// A foreign server commits just before this one does, so only a commit here says what became of its part.
	foreign, err := f.hasForeignServer(ctx, q.Client.Database)
	switch {
	case model.CodeOf(err) == model.CodeNotFound:
		return unknown("%s", err), nil
	case foreign:
		return unknown("the transaction may have written to a foreign server"), nil
	}
	return answer, err
}

func (f *Facts) hasForeignServer(ctx context.Context, database []byte) (bool, error) {
	return f.foreign.get(ctx, string(database), func() (bool, error) {
		return inDatabase(ctx, f.world.Instance(), database, func(ctx context.Context, conn *pgx.Conn) (has bool, err error) {
			err = conn.QueryRow(ctx, `select exists (select from pg_foreign_server)`).Scan(&has)
			return has, err
		})
	})
}

// status is what a primary says of whichever transaction has an id now.
type status struct {
	// state is that of pg_xact_status, or empty if PostgreSQL has forgotten it.
	state   string
	started int64
	// flushed is read after the state.
	flushed wal.Position
}

const (
	stateAborted   = "aborted"
	stateCommitted = "committed"
)

// readStatus fails in recovery. An id that has not been given out yet counts as in progress, where pg_xact_status would fail.
func (f *Facts) readStatus(ctx context.Context, xid uint64) (s status, err error) {
	var started time.Time
	var segment string
	err = f.session.row(ctx, `
		select coalesce(state, ''), pg_postmaster_start_time(), pg_walfile_name(pg_current_wal_flush_lsn()),
			(pg_current_wal_flush_lsn() - '0/0')::bigint
		from (select case when $1::text::xid8 >= pg_snapshot_xmax(pg_current_snapshot()) then 'in progress'
			else pg_xact_status($1::text::xid8) end as state offset 0) as s`,
		[]any{strconv.FormatUint(xid, 10)}, &s.state, &started, &segment, &s.flushed.LSN)
	if err == nil {
		s.started, s.flushed.Timeline = started.UnixMicro(), wal.TimelineOf(segment)
	}
	return s, err
}

// Position says where the primary's WAL stands.
func (f *Facts) Position(ctx context.Context) (api.NodePosition, error) {
	s, err := f.readStatus(ctx, math.MaxInt64)
	return api.NodePosition{Started: s.started, Flushed: s.flushed}, err
}

// decideHere says what became of the transaction in this database.
//
// A state of "committed" never decides alone. After a failover or a crash, the ids that the log lacks are given out
// again, and a server that restarts itself after a backend's crash does not even change its start time.
func (f *Facts) decideHere(ctx context.Context, q question) (answer api.CommitAnswer, err error) {
	s, err := f.readStatus(ctx, q.XID)
	if err != nil {
		return answer, err
	}
	lineage, err := f.world.Instance().Lineage(s.flushed.Timeline)
	if err != nil {
		return unknown("cannot read the primary's history: %v", err), nil
	}
	sameTimeline := q.Flushed.Timeline == s.flushed.Timeline
	fork, forked := lineage.End(q.Flushed.Timeline)
	switch {
	case q.Flushed.Timeline == 0 || q.Flushed.LSN == 0 || q.Flushed.Compare(s.flushed) > 0:
		return unknown("the COMMIT was sent after %s, and the primary is at %s", q.Flushed, s.flushed), nil
	case !sameTimeline && (!forked || q.Flushed.LSN >= fork):
		return notCommitted, nil
	case s.state == "":
		return unknown("PostgreSQL no longer knows transaction %d", q.XID), nil
	case s.state == stateAborted, s.state != stateCommitted && (!sameTimeline || q.Started != s.started):
		return notCommitted, nil
	}
	if s.state != stateCommitted {
		if err := f.endBackend(ctx, q); err != nil {
			return answer, err
		}
	}
	found, err := f.findCommit(ctx, q, lineage)
	switch {
	case ctx.Err() != nil:
		return answer, ctx.Err()
	case found.LifeEnded:
		return notCommitted, nil
	case s.state != stateCommitted:
		return answer, unavailable("transaction %d is still in progress", q.XID)
	case err != nil:
		return unknown("cannot read the WAL after %s: %v", q.Flushed, err), nil
	case !found.Committed && sameTimeline && q.Started == s.started && found.Tail:
		// With synchronous_commit off, the state changes before the record is written.
		return answer, unavailable("the commit of transaction %d is not on disk yet", q.XID)
	case !found.Committed:
		return unknown("the primary no longer has the WAL after %s", found.End), nil
	}
	durable, err := f.awaitDurable(ctx, wal.Position{Timeline: s.flushed.Timeline, LSN: max(found.End, s.flushed.LSN)}, q.deadline)
	if err == nil && !durable {
		err = unavailable("transaction %d has committed on the primary, and is not durable yet", q.XID)
	}
	return committed, err
}

func (f *Facts) findCommit(ctx context.Context, q question, lineage wal.Lineage) (xlog.Search, error) {
	if err := enter(ctx, f.readers); err != nil {
		return xlog.Search{}, err
	}
	defer func() { <-f.readers }()
	log, err := xlog.Open(f.world.Instance().WALFile(""), lineage)
	if err != nil {
		return xlog.Search{}, err
	}
	return log.FindCommit(ctx, q.Flushed, xlog.XID(q.XID))
}

// endBackend ends the session that still runs the transaction, which a COMMIT on its way could otherwise reach after any answer.
// One that waits for a standby is left to wait: ending it would show other sessions a commit that a failover can lose.
func (f *Facts) endBackend(ctx context.Context, q question) error {
	const backend = `from pg_stat_activity where pid = $1::bigint and backend_xid = xid($2::text::xid8) and backend_type = 'client backend'
		and convert_to(usename, 'SQL_ASCII') = $3 and wait_event is distinct from 'SyncRep'`
	args := []any{int64(q.PID), strconv.FormatUint(q.XID, 10), q.Client.User}
	var backends int
	if err := f.session.row(ctx, `select count(*) `+backend, args, &backends); err != nil || backends == 0 {
		return err
	}
	if admitted, err := q.admits(ctx); err != nil {
		return unavailable("cannot check the login of %q: %v", q.Client.User, err)
	} else if !admitted {
		return nil
	}
	return f.session.row(ctx, `select count(pg_terminate_backend(pid)) `+backend, args, &backends)
}
