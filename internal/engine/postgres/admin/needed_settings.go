package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/engine/postgres"
)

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
