package postgres

import (
	"context"
	"os"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/config"
)

// Slot is a replication slot that failoverd did not make.
type Slot struct {
	Name                              string
	Logical, Failover, Synced, Active bool
}

// ForeignSlots lists them. The columns that came with PostgreSQL 17 are read through JSON.
func (s *Session) ForeignSlots(ctx context.Context) ([]Slot, error) {
	rows, _ := s.conn.Query(ctx, `
		select slot_name::text, slot_type = 'logical', row @> '{"failover": true}',
		       row @> '{"synced": true, "invalidation_reason": null}', active
		from pg_replication_slots s, to_jsonb(s) as row
		where not starts_with(slot_name, 'failoverd_') and not temporary order by 1 limit 100`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Slot])
}

// DropMovedSlots drops, on a standby, those of the named failover slots that are not copies.
func (s *Session) DropMovedSlots(ctx context.Context, names []string) error {
	_, err := s.conn.Exec(ctx, `select pg_drop_replication_slot(slot_name) from pg_replication_slots
		where pg_is_in_recovery() and failover and not synced and not active and slot_name = any ($1::text[])`, names)
	return err
}

// SyncsSlots reports whether the instance, with these parameters, keeps copies of
// logical slots on its standbys.
func (i Instance) SyncsSlots(parameters map[string]string) bool {
	return i.majorVersion() >= 17 && strings.EqualFold(parameters["wal_level"], "logical")
}

func (i Instance) majorVersion() int {
	text, _ := os.ReadFile(i.path("PG_VERSION"))
	version, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return version
}

func (i Instance) slotSettings(s Settings) map[string]string {
	if !i.SyncsSlots(s.Parameters) {
		return nil
	}
	if s.Upstream != nil && !s.Upstream.NoSlot {
		return map[string]string{"sync_replication_slots": "on", "hot_standby_feedback": "on"}
	}
	slots := make([]string, len(s.Followers))
	for at, node := range s.Followers {
		slots[at] = SlotName(node)
	}
	return map[string]string{"synchronized_standby_slots": strings.Join(slots, ",")}
}

// DropReplacedSlot drops the slot that a standby used before it was adopted, once it streams through its new one.
func (s *Session) DropReplacedSlot(ctx context.Context, slot string, standby config.MemberName) error {
	_, err := s.conn.Exec(ctx, `select pg_drop_replication_slot(slot_name) from pg_replication_slots
		where slot_name = $1 and slot_type = 'physical' and not active and exists (
			select from pg_replication_slots join pg_stat_replication on pid = active_pid where slot_name = $2 and state = 'streaming')`,
		slot, SlotName(standby))
	return err
}
