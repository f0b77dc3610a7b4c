package admin

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// Heartbeat commits one row. Its column "at" is the host's wall clock, like the
// commit times in the log; "stamp" is the agent's clock, which never steps.
//
// If only the table is in the way, it commits without it and returns that trouble. An error is a failure to commit at all.
func (s *Session) Heartbeat(ctx context.Context, epoch fencing.Epoch, stamp time.Time) (trouble string, err error) {
	const beat = `insert into failoverd.heartbeat values (true, $1, clock_timestamp(), $2)
		on conflict (single) do update set epoch = excluded.epoch, at = excluded.at, stamp = excluded.stamp`
	const diskFull, diskFails = "53100", "58030"
	if !s.hasHeartbeat {
		_ = s.Install(ctx) // The upkeep reports its errors.
		err = pgsession.CheckHeartbeat(ctx, s.conn)
	}
	if err == nil {
		_, err = s.conn.Exec(ctx, beat, int64(epoch), stamp)
	}
	switch code := pgsession.Code(err); {
	case errors.Is(err, pgsession.ErrNoHeartbeat):
		trouble = err.Error()
	case slices.Contains([]pgsession.State{"", diskFull, diskFails}, code), s.Broken():
		return "", err
	case code == pgsession.LockNotAvailable:
		trouble = "it is locked" + s.lockers(ctx)
	default:
		trouble = pgsession.Brief(err)
	}
	// Only a commit that has written to the log waits for the disk.
	_, err = s.conn.Exec(ctx, `select pg_logical_emit_message(true, 'failoverd', '')`)
	return trouble, err
}

// lockers names the sessions that hold or await a lock on the heartbeat table. Of a
// statement it gives only the leading keywords, since the rest may hold users' data.
func (s *Session) lockers(ctx context.Context) string {
	// The lock may have gone meanwhile.
	found, _ := pgsession.Texts(ctx, s.conn, `
		select format('%s %s', coalesce('pid ' || l.pid, 'a prepared transaction'), case when bool_and(granted)
			then 'holds it' else 'waits for it' end) ||
		       coalesce(' (' || nullif(concat_ws(', ', nullif(application_name, ''),
		           upper(substring(query from
				'(?i)^\s*(vacuum\s+full|(?:vacuum|cluster|reindex|lock|alter|drop|truncate|copy|select|update|delete)\y)'
		           ))), '') || ')', '')
		from pg_locks l left join pg_stat_activity a on a.pid = l.pid
		where relation = to_regclass('failoverd.heartbeat') and database = (select oid from pg_database where datname = current_database())
		  and l.pid is distinct from pg_backend_pid()
		group by l.pid, application_name, query order by bool_and(granted) desc, l.pid limit 4`)
	if len(found) == 0 {
		return ""
	}
	return ": " + strings.Join(found, ", ")
}

// Beat is a heartbeat, as a standby has applied it.
type Beat struct {
	Stamp time.Time
	Epoch fencing.Epoch
}
