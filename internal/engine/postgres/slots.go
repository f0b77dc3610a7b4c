package postgres

import (
	"cmp"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// SyncsSlots reports whether the instance keeps copies of logical slots on its standbys.
func (i Instance) SyncsSlots(s Settings) bool {
	level := s.Parameters["wal_level"]
	if s.Inherited != nil {
		level = cmp.Or(level, s.Inherited.Settings["wal_level"])
	}
	return strings.EqualFold(level, "logical") && i.Version() >= 17
}

// AwaitedSlots is the setting that names the slots which logical consumers must not overtake.
const AwaitedSlots = "synchronized_standby_slots"

// OwnersAwaitedSlots returns those that the owner had named, with each standby's new slot in the place of its old one.
// They are waited for even while their standby is away, as they were before the adoption.
func (s Settings) OwnersAwaitedSlots() (slots []string) {
	if s.Inherited == nil {
		return nil
	}
	for slot := range strings.SplitSeq(s.Inherited.Settings[AwaitedSlots], ",") {
		slot = strings.ToLower(strings.Trim(slot, "\" \t"))
		if node, replaced := s.Inherited.Replaced[slot]; !replaced && slot != "" {
			slots = append(slots, slot)
		} else if node != s.Node && slices.Contains(s.Nodes, node) {
			slots = append(slots, model.SlotName(node))
		}
	}
	return slots
}

func (i Instance) slotSettings(s Settings) map[string]string {
	if !i.SyncsSlots(s) {
		return nil
	}
	slots, values := s.OwnersAwaitedSlots(), map[string]string{}
	if s.Upstream != nil && !s.Upstream.NoSlot {
		values["sync_replication_slots"], values["hot_standby_feedback"] = "on", "on"
	} else {
		for _, node := range s.Followers {
			slots = append(slots, model.SlotName(node))
		}
	}
	values[AwaitedSlots] = strings.Join(slices.Compact(slices.Sorted(slices.Values(slots))), ",")
	return values
}

// SlotLimit is how much WAL one of failoverd's slots may hold where max_slot_wal_keep_size sets no limit.
// That setting would also cap the owner's slots.
const SlotLimit wal.LSN = 8 << 30
