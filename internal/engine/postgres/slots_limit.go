package postgres

import (
	"context"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// SlotLimit is how much WAL one of failoverd's slots may hold where max_slot_wal_keep_size sets no limit.
// That setting would also cap the owner's slots.
const SlotLimit wal.LSN = 8 << 30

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
