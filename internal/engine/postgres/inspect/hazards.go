package inspect

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// unflushedCommit matches each spelling of a synchronous_commit that does not wait for a standby's disk.
const unflushedCommit = `(off|false|no|0|local|remote_write)`

// Hazards are the settings and states that weaken an instance's part in the protection.
type Hazards struct {
	// Asynchronous names the roles, databases and subscriptions whose commits wait for no standby's disk.
	Asynchronous []string
	// Off are those of fsync and full_page_writes that are.
	Off []string

	// The rest are zero on a primary.
	Received, Replayed wal.LSN
	Paused             bool
	Delay              time.Duration
	// Conflict is set while the replay waits for a query.
	Conflict bool
}

// FindHazards reads only what the databases share, so it is quick however many they are.
func FindHazards(ctx context.Context, i postgres.Instance) (h Hazards, err error) {
	err = visit(ctx, i, listedDatabase{}, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `
			select array(
				select case when setrole = 0 and setdatabase = 0 then 'every role'
				            else concat_ws(' in ', 'the role ' || quote_ident(rolname), 'the database ' || quote_ident(datname)) end
				from pg_db_role_setting left join pg_roles r on r.oid = setrole left join pg_database d on d.oid = setdatabase
				where exists (select from unnest(setconfig) as setting where setting ~* ('^synchronous_commit=' || $1 || '$'))
				  and not starts_with(coalesce(rolname, ''), 'failoverd_')
				union all
				select format('the subscription %I in the database %I', subname, datname)
				from pg_subscription join pg_database d on d.oid = subdbid where subsynccommit ~* ('^' || $1 || '$')
				order by 1),
			array(select name from unnest(array['fsync', 'full_page_writes']) as name where not current_setting(name)::boolean),
			case when standby then coalesce(pg_last_wal_receive_lsn() - '0/0', 0) else 0 end::bigint,
			case when standby then coalesce(pg_last_wal_replay_lsn() - '0/0', 0) else 0 end::bigint,
			case when standby then pg_is_wal_replay_paused() else false end,
			case when standby then (select setting::bigint * 1000000 from pg_settings where name = 'recovery_min_apply_delay') else 0 end,
			exists (select from pg_stat_activity where backend_type = 'startup'
			        and (wait_event_type in ('Lock', 'BufferPin') or starts_with(wait_event, 'RecoveryConflict')))
			from pg_is_in_recovery() as standby`, unflushedCommit).
			Scan(&h.Asynchronous, &h.Off, &h.Received, &h.Replayed, &h.Paused, (*int64)(&h.Delay), &h.Conflict)
	})
	return h, err
}

// FunctionSearch remembers what [Instance.AsynchronousFunctions] found, by the database's OID. The zero value is ready.
type FunctionSearch struct{ found map[uint32]searched }

type searched struct {
	database listedDatabase
	names    []string
}

// AsynchronousFunctions names the functions and procedures that turn synchronous_commit down, with a SET clause or in
// their bodies. A database keeps its last answer if it cannot be read now, or if nothing has been written to it since.
func AsynchronousFunctions(ctx context.Context, i postgres.Instance, search *FunctionSearch) (names []string, err error) {
	databases, err := allDatabases(ctx, i)
	if err != nil {
		return nil, err
	}
	found := map[uint32]searched{}
	for _, database := range databases {
		last := search.found[database.OID]
		if database.Open && (database != last.database || database.Writes < 0) {
			_ = visit(ctx, i, database, func(ctx context.Context, conn *pgx.Conn) error {
				// Whatever initdb made has a lower OID.
				names, err := pgsession.Texts(ctx, conn, `
					select distinct format('the function %I.%I.%I', current_database(), nspname, proname)
					from pg_proc p join pg_namespace n on n.oid = pronamespace
					where p.oid >= 16384
						and concat_ws(' ', proconfig, prosrc, pg_get_function_sqlbody(p.oid)) collate "C" ~* $1 order by 1`,
					`synchronous_commit['"]*(::text)?\s*(=|to|,)\s*['"]*`+unflushedCommit+`\M`)
				if err == nil {
					last = searched{database, names}
				}
				return err
			})
		}
		found[database.OID], names = last, append(names, last.names...)
	}
	search.found = found
	return names, ctx.Err()
}

// Subscriptions names those that are enabled, in every database.
func Subscriptions(ctx context.Context, i postgres.Instance) (names []string, err error) {
	err = visit(ctx, i, listedDatabase{}, func(ctx context.Context, conn *pgx.Conn) error {
		names, err = pgsession.Texts(ctx, conn, `select format('%I in the database %I', subname, datname)
			from pg_subscription join pg_database d on d.oid = subdbid where subenabled order by 1`)
		return err
	})
	return names, err
}
