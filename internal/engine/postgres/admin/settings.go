package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// LimitsTooLow lists the limits that a standby's primary has raised above the standby's. Its replay pauses until it restarts.
func (s *Session) LimitsTooLow(ctx context.Context) (low []string, err error) {
	control, err := s.instance.Control(ctx)
	for name, needed := range control.Limits() {
		var running int
		if err = cmp.Or(err, s.conn.QueryRow(ctx, `select current_setting($1)::int`, name).Scan(&running)); err != nil {
			return nil, err
		} else if running < needed {
			low = append(low, fmt.Sprintf("%s = %d", name, needed))
		}
	}
	return low, nil
}

// PendingRestart lists the settings that a restart would change.
func (s *Session) PendingRestart(ctx context.Context) (pending []string, err error) {
	type setting struct {
		Name, Value     string
		Raised, Standby bool
	}
	rows, _ := s.conn.Query(ctx, `select name, setting, raised, pg_is_in_recovery()
		from pg_settings, lateral (select source = 'command line' and name like 'max%') as r (raised)
			where pending_restart or raised order by name`)
	settings, err := pgx.CollectRows(rows, pgx.RowToStructByPos[setting])
	for _, found := range settings {
		if found.Raised {
			// [postgres.Instance.LimitArgs] would raise it again on a standby whose primary still has that value.
			next, _ := s.instance.ConfiguredLimit(ctx, found.Name)
			control, _ := s.instance.Control(ctx)
			for name, needed := range control.Limits() {
				if found.Standby && name == found.Name {
					next = max(next, needed)
				}
			}
			if strconv.Itoa(next) == found.Value {
				continue
			}
		}
		pending = append(pending, found.Name)
	}
	return pending, err
}

// Proven returns as much of the present configuration as is known to start. A running server shows that only for what
// a reload applies, so the rest is as it was at the last start, if that is known. It is false if the files have a mistake.
func (s *Session) Proven(
	ctx context.Context, present postgres.Layers, started *postgres.Layers,
) (proven postgres.Layers, ok bool, err error) {
	// A certificate that cannot be loaded fails only a start.
	atStart, err := pgsession.Texts(ctx, s.conn, `select lower(name) from pg_settings where context = 'postmaster' or name like 'ssl%'`)
	wrong, wrongErr := pgsession.Texts(ctx, s.conn, `select coalesce(lower(name), '') from pg_file_settings where error is not null`)
	if err := cmp.Or(err, wrongErr); err != nil || started == nil {
		return present, err == nil && len(wrong) == 0, err
	}
	isAtStart := func(name string) bool { return slices.Contains(atStart, strings.ToLower(name)) }
	return present.WithThoseOf(*started, isAtStart), !slices.ContainsFunc(wrong, func(name string) bool { return !isAtStart(name) }), nil
}

// ReplayLimits size something that replay fills, so they must be as high as they ever were while the WAL was written.
var ReplayLimits = []string{
	"max_prepared_transactions", "max_locks_per_transaction", "max_replication_slots", "max_active_replication_origins",
}

// A session's own values hide the server's, so what a session can set is read
// from the files. A library's sizes and switches are taken, but not its texts,
// which may name places outside the copy.
const neededSettings = `
	select name, setting from (
		select seqno, lower(name), setting from pg_file_settings where lower(name) = any ($1) and error is null
		union all
		select null, lower(name), setting from pg_settings
		where context = 'postmaster' and (name = any ($1) or name like '%.%' and vartype <> 'string')
		   or source = 'command line' and lower(name) = any ($1)
	) as found (place, name, setting) order by place nulls last`

// NeededSettings returns what a server runs with that a copy of it needs, whether it came from a file or the command line.
func NeededSettings(ctx context.Context, conn *pgx.Conn) (map[string]string, error) {
	rows, _ := conn.Query(ctx, neededSettings, slices.Concat(postgres.CopiedSettings, ReplayLimits))
	values := map[string]string{}
	var name, value string
	if _, err := pgx.ForEachRow(rows, []any{&name, &value}, func() error { values[name] = value; return nil }); err != nil {
		return nil, fmt.Errorf("asking PostgreSQL for its settings: %w", err)
	}
	return values, nil
}

// NeededSettings is the function of that name, in this session.
func (s *Session) NeededSettings(ctx context.Context) (map[string]string, error) {
	return NeededSettings(ctx, s.conn)
}
