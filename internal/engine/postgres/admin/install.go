package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// RewindRights says in words what [ReplicatorRole] is granted, and RevokeRewindRights, of one line, takes it back.
const (
	RewindRights = "pg_checkpoint, and execute on pg_ls_dir, pg_stat_file and both pg_read_binary_file, " +
		"which read any file of the data directory"
	RevokeRewindRights = `revoke execute on function ` + rewindFunctions + ` from ` + model.ReplicatorRole +
		`; revoke pg_checkpoint from ` + model.ReplicatorRole
)

// rewindFunctions are those that a rewind needs. They reach no file outside the data directory.
const rewindFunctions = `pg_ls_dir(text,boolean,boolean), pg_stat_file(text,boolean), ` +
	`pg_read_binary_file(text), pg_read_binary_file(text,bigint,bigint,boolean)`

// The replicator also needs these, which every role has until the owner revokes them.
const (
	publicFunctions = `pg_current_wal_insert_lsn(), pg_current_wal_flush_lsn(), pg_walfile_name(pg_lsn), ` +
		`pg_is_in_recovery(), pg_control_system(), ` +
		`pg_control_checkpoint(), pg_tablespace_location(oid), pg_get_replication_slots(), ` +
		`current_database(), set_config(text,text,boolean)`
	publicCatalogs = `pg_class, pg_database, pg_namespace, pg_replication_slots, pg_tablespace`
)

// probeLimit bounds the probes' connections. A login that waits for a lock on a catalog keeps
// its place after its client has given up, so they would otherwise take the application's.
const probeLimit = "20"

var errNameTaken = errors.New("the database " + model.OwnDatabase + " is not a superuser's; rename it, so that failoverd can make its own")

// CreateOwnDatabase, of one line, makes [model.OwnDatabase]. No client can be connected to its template.
const CreateOwnDatabase = `create database ` + model.OwnDatabase + ` template template0`

// Each of these queries lists the statements that are needed, so that none runs while all is in order.
// A change of a catalog fires the owner's event triggers, and shows in an audit.
const (
	lackingRoles = `
		select format('%s role %I login connection limit %s %s', case when r.oid is null then 'create' else 'alter' end, name, most, power)
		from (values ('` + model.AgentRole + `', 'superuser', -1), ('` + model.ReplicatorRole +
		`', 'replication', -1), ('` + model.ProbeRole + `', '', ` + probeLimit + `))
		     as ours (name, power, most)
		     left join pg_roles r on rolname = name
		where not coalesce(rolcanlogin and rolconnlimit = most and
		                   case power when 'superuser' then rolsuper when 'replication' then rolreplication else true end, false)`

	// A role's own settings win over those of the database and the server, and lose only to those for the role in one database.
	wrongRoleSettings = `
		with ours as (select oid, rolname from pg_roles where rolname ~ '^(` + model.ReplicatorRole + `|` + model.ProbeRole + `)(_|$)'),
		     wrong as (select rolname from ours left join pg_db_role_setting on setrole = oid and setdatabase = 0
		               where not coalesce(setconfig @> $1 and setconfig <@ $1, false))
		select statement from (
			select 1, format('alter role %I in database %I reset all', rolname, datname)
			from ours join pg_db_role_setting on setrole = ours.oid join pg_database d on d.oid = setdatabase
			union all select 2, format('alter role %I reset all', rolname) from wrong
			union all select 3, format('alter role %I set %I = %L', rolname, split_part(setting, '=', 1), split_part(setting, '=', 2))
			from wrong, unnest($1::text[]) as setting
		) as needed (turn, statement) order by turn`

	lackingTables = `
		select statement from (values
			(1, to_regnamespace('failoverd') is null, 'create schema failoverd'),
			(2, to_regclass('failoverd.heartbeat') is null, 'create table failoverd.heartbeat (
				single boolean primary key default true check (single),
					epoch bigint not null, at timestamptz not null, stamp timestamptz not null)'),
			(3, to_regclass('failoverd.drill') is null, 'create table failoverd.drill (run bigint not null, write bigint not null)')
		) as ours (turn, lacking, statement) where lacking order by turn`

	lackingRights = `
		with ours (name) as (values ('` + model.ReplicatorRole + `'), ('` + model.ProbeRole + `'))
		select format('grant connect on database %I to %I', current_database(), name) from ours
			where not has_database_privilege(name, current_database(), 'connect')
		union all select format('grant usage on schema pg_catalog to %I', name) from ours
			where not has_schema_privilege(name, 'pg_catalog', 'usage')
		union all select 'grant pg_checkpoint to ` + model.ReplicatorRole + `'
			where not pg_has_role('` + model.ReplicatorRole + `', 'pg_checkpoint', 'usage')
		union all select format('grant execute on function %s to ` + model.ReplicatorRole + `', needed)
		          from string_to_table('` + rewindFunctions + `, ` + publicFunctions + `', ', ') as needed
		          where not has_function_privilege('` + model.ReplicatorRole + `', needed, 'execute')
		union all select format('grant select on %s to ` + model.ReplicatorRole + `', needed)
			from string_to_table('` + publicCatalogs + `', ', ') as needed
		          where not has_table_privilege('` + model.ReplicatorRole + `', needed, 'select')
		union all select 'grant usage on schema failoverd to ` + model.ProbeRole + `'
			where not has_schema_privilege('` + model.ProbeRole + `', 'failoverd', 'usage')
		union all select format('grant %s on failoverd.drill to ` + model.ProbeRole + `', needed)
			from unnest(array['select', 'insert', 'delete']) as needed
		          where not has_table_privilege('` + model.ProbeRole + `', 'failoverd.drill', needed)`

	// Unsuited is true in a session of a database that cannot be the home: our roles cannot enter it, somebody else has our names,
	// or a consumer of its changes would be sent the heartbeats.
	// A consumer that comes later finds them there, unless it must have the table too.
	Unsuited = `(select datname not in ('` + model.UsualDatabase + `', '` + model.OwnDatabase + `') or not datallowconn or datconnlimit = 0
		or exists (select from pg_publication where puballtables) or ` + pgsession.ForeignSchema + `
		or to_regclass('failoverd.heartbeat') is null and exists (select from pg_replication_slots where database = datname)
		from pg_database where datname = current_database())`
)

// roleSettings are for what our roles cannot ask for as they log in, or do not when PostgreSQL's own programs log in for them.
func roleSettings(version int) []string {
	// An empty list of libraries would make the output of pg_dumpall fail to load. This one is always there.
	settings := []string{"session_preload_libraries=plpgsql", "dynamic_library_path=$libdir"}
	for _, name := range []string{
		"statement_timeout", "lock_timeout", "idle_session_timeout", "idle_in_transaction_session_timeout",
		"default_transaction_isolation", "role",
	} {
		settings = append(settings, name+"="+pgsession.Neutral[name])
	}
	if version >= 17 {
		settings = append(settings, "event_triggers=off", "transaction_timeout=0")
	}
	return settings
}

// Install makes failoverd's roles, tables and rights on a primary, and puts back what somebody has changed of them.
// If the session's database will not do for them it makes [model.OwnDatabase], where the next session goes.
func (s *Session) Install(ctx context.Context) error {
	roles := errors.Join(s.mend(ctx, lackingRoles), s.mend(ctx, wrongRoleSettings, roleSettings(s.instance.Version())))
	if s.Database() == model.OwnDatabase {
		var ours bool
		if err := s.conn.QueryRow(ctx, `select `+pgsession.HasOwnDatabase).Scan(&ours); err != nil || !ours {
			return errors.Join(roles, cmp.Or(err, errNameTaken))
		}
		return errors.Join(roles, s.mend(ctx, `select 'alter database `+model.OwnDatabase+` allow_connections true connection limit -1'
			from pg_database where datname = current_database() and (not datallowconn or datconnlimit <> -1)
			union all select 'revoke all on database `+model.OwnDatabase+` from public'
				where has_database_privilege('public', current_database(), 'connect')`),
			s.mend(ctx, lackingTables), s.mend(ctx, lackingRights))
	}
	var unsuited bool
	if err := s.conn.QueryRow(ctx, `select `+Unsuited).Scan(&unsuited); err != nil {
		return errors.Join(roles, err)
	}
	if !unsuited {
		err := s.mend(ctx, lackingTables)
		if err == nil {
			err = s.mend(ctx, lackingRights)
		}
		// An event trigger that fires for every session refuses with an error of its own making.
		if answer, ok := errors.AsType[*pgconn.PgError](err); !ok || answer.Where == "" ||
			pgsession.Code(err) == pgsession.LockNotAvailable {
			return errors.Join(roles, err)
		}
	}
	return errors.Join(roles, s.move(ctx))
}

// move makes the database of our own, and removes the tables from the present one.
func (s *Session) move(ctx context.Context) error {
	if err := s.mend(ctx, `select case when to_regrole('`+model.AgentRole+`') is null then '`+CreateOwnDatabase+
		`' else '`+CreateOwnDatabase+` owner `+model.AgentRole+`' end
		where not exists (select from pg_database where datname = '`+model.OwnDatabase+`')
		union all select 'alter database `+model.OwnDatabase+` allow_connections true'
		from pg_database where datname = '`+model.OwnDatabase+`' and not datallowconn`); err != nil {
		return err
	}
	var ours bool
	if err := s.conn.QueryRow(ctx, `select `+pgsession.HasOwnDatabase).Scan(&ours); err != nil || !ours {
		return cmp.Or(err, errNameTaken)
	}
	// What cannot be dropped is only left over.
	_ = s.mend(ctx, `select 'drop table if exists failoverd.heartbeat, failoverd.drill; drop schema failoverd' 
		where to_regnamespace('failoverd') is not null and not `+pgsession.ForeignSchema)
	return nil
}

// mend runs the statements that a query lists. One that fails does not stop the others.
func (s *Session) mend(ctx context.Context, query string, args ...any) error {
	statements, first := pgsession.Texts(ctx, s.conn, query, args...)
	for _, statement := range statements {
		if _, err := s.conn.Exec(ctx, statement); err != nil && first == nil {
			said, _, _ := strings.Cut(statement, " (")
			first = fmt.Errorf("%s: %w", said, err)
		}
	}
	return first
}
