package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/config"
)

// rewindFunctions are those that a rewind needs. They reach no file outside the data directory.
const rewindFunctions = `array['pg_ls_dir(text, boolean, boolean)', 'pg_stat_file(text, boolean)', ` +
	`'pg_read_binary_file(text)', 'pg_read_binary_file(text, bigint, bigint, boolean)']`

// RewindRights says in words what [ReplicatorRole] is granted, and RevokeRewindRights, of one line, takes it back.
const (
	RewindRights       = "pg_checkpoint, and execute on pg_ls_dir, pg_stat_file and both pg_read_binary_file, which read any file of the data directory"
	RevokeRewindRights = `do $$ declare needed regprocedure; begin foreach needed in array ` + rewindFunctions + ` loop ` +
		`execute format('revoke execute on function %s from ` + ReplicatorRole + `', needed); end loop; ` +
		`revoke pg_checkpoint from ` + ReplicatorRole + `; end $$`
)

// schema is all that failoverd creates in a database.
const schema = `
do $$ declare needed regprocedure; begin
	if to_regrole('` + ReplicatorRole + `') is null then create role ` + ReplicatorRole + ` login replication; end if;
	if to_regrole('` + ProbeRole + `') is null then create role ` + ProbeRole + ` login; end if;
	foreach needed in array ` + rewindFunctions + ` loop
		if not has_function_privilege('` + ReplicatorRole + `', needed, 'execute') then
			execute format('grant execute on function %s to ` + ReplicatorRole + `', needed);
		end if;
	end loop;
	if not pg_has_role('` + ReplicatorRole + `', 'pg_checkpoint', 'usage') then grant pg_checkpoint to ` + ReplicatorRole + `; end if;
end $$;
create schema if not exists failoverd;
create table if not exists failoverd.heartbeat (
	single boolean primary key default true check (single),
	epoch bigint not null,
	at timestamptz not null,
	stamp timestamptz not null
);
do $$ begin
	if to_regclass('failoverd.drill') is null then
		create table failoverd.drill (run bigint not null, write bigint not null);
		grant usage on schema failoverd to ` + ProbeRole + `;
		grant select, insert, delete on failoverd.drill to ` + ProbeRole + `;
	end if;
end $$`

// Install creates failoverd's roles and its tables if they are missing.
func (s *Session) Install(ctx context.Context) error {
	_, err := s.conn.Exec(ctx, schema)
	return err
}

// Heartbeat commits one row. Its column "at" is the host's wall clock, like the
// commit times in the log; "stamp" is the agent's clock, which never steps.
func (s *Session) Heartbeat(ctx context.Context, epoch fencing.Epoch, stamp time.Time) error {
	const beat = `insert into failoverd.heartbeat values (true, $1, clock_timestamp(), $2)
		on conflict (single) do update set epoch = excluded.epoch, at = excluded.at, stamp = excluded.stamp`
	_, err := s.conn.Exec(ctx, beat, int64(epoch), stamp)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == "42P01" {
		if err = s.Install(ctx); err == nil {
			_, err = s.conn.Exec(ctx, beat, int64(epoch), stamp)
		}
	}
	return err
}

// KeepSlots leaves the instance with one usable slot for each of the nodes and
// none for any other node. All other slots are left alone.
func (s *Session) KeepSlots(ctx context.Context, nodes []config.MemberName) error {
	wanted := []string{}
	for _, node := range nodes {
		wanted = append(wanted, SlotName(node))
	}
	if _, err := s.conn.Exec(ctx, `
		select pg_drop_replication_slot(slot_name) from pg_replication_slots
		where slot_type = 'physical' and slot_name ~ '^failoverd_[^_]' and not active
		  and (slot_name <> all ($1::text[]) or wal_status = 'lost')`, wanted); err != nil {
		return err
	}
	_, err := s.conn.Exec(ctx, `
		select pg_create_physical_replication_slot(name, true) from unnest($1::text[]) as name
		where name not in (select slot_name::text from pg_replication_slots)`, wanted)
	return err
}
