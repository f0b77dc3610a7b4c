package postgres

import (
	"context"

	"github.com/failoverd/failoverd/internal/core/model"
)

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
