package admin

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// ForeignSlots lists the slots that failoverd did not make. The columns that came with PostgreSQL 17 are read through JSON.
func (s *Session) ForeignSlots(ctx context.Context) ([]model.Slot, error) {
	rows, _ := s.conn.Query(ctx, `
		select slot_name::text, slot_type = 'logical', row @> '{"failover": true}',
		       row @> '{"synced": true, "invalidation_reason": null}', active
		from pg_replication_slots s, to_jsonb(s) as row
		where not starts_with(slot_name, 'failoverd_') and not temporary order by 1 limit 100`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[model.Slot])
}

// DropMovedSlots drops, on a standby, those of the named failover slots that are not copies.
func (s *Session) DropMovedSlots(ctx context.Context, names []string) error {
	_, err := s.conn.Exec(ctx, `select pg_drop_replication_slot(slot_name) from pg_replication_slots
		where pg_is_in_recovery() and failover and not synced and not active and slot_name = any ($1::text[])`, names)
	return err
}

// DropReplacedSlot drops the slot that a standby used before it was adopted, once it streams through its new one.
func (s *Session) DropReplacedSlot(ctx context.Context, slot string, standby model.MemberName) error {
	_, err := s.conn.Exec(ctx, `select pg_drop_replication_slot(slot_name) from pg_replication_slots
		where slot_name = $1 and slot_type = 'physical' and not active and exists (
			select from pg_replication_slots join pg_stat_replication on pid = active_pid where slot_name = $2 and state = 'streaming')`,
		slot, model.SlotName(standby))
	return err
}

// KeepSlots leaves the instance with one usable slot for each of the nodes and
// none for any other node. All other slots are left alone.
func (s *Session) KeepSlots(ctx context.Context, nodes []model.MemberName) error {
	wanted := []string{}
	for _, node := range nodes {
		wanted = append(wanted, model.SlotName(node))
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

// LimitSlots drops those of failoverd's slots that hold more than a limit.
// Each is then made afresh, as one is that PostgreSQL has given up.
func (s *Session) LimitSlots(ctx context.Context, limit wal.LSN) error {
	const behind = `from pg_replication_slots
		where starts_with(slot_name, 'failoverd_') and slot_type = 'physical' and not temporary
		  and current_setting('max_slot_wal_keep_size') = '-1'
		  and case when pg_is_in_recovery() then pg_last_wal_replay_lsn() else pg_current_wal_lsn() end - restart_lsn > $1::bigint`
	if _, err := s.conn.Exec(ctx, `select pg_terminate_backend(active_pid, 500) `+behind+` and active`, int64(limit)); err != nil {
		return err
	}
	_, err := s.conn.Exec(ctx, `select pg_drop_replication_slot(slot_name) `+behind+` and not active`, int64(limit))
	return err
}
