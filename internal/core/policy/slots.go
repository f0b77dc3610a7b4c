package policy

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

func (v View) slotAlerts() (alerts []state.Alert) {
	for _, slot := range v.Reports[v.Holder].Slots {
		if slot.Logical && !slot.Failover && len(v.standbys()) > 0 {
			alerts = append(alerts, alert(fmt.Sprintf("the logical slot %s would not survive a failover", slot.Name),
				"that needs PostgreSQL 17 and a slot made with failover; failoverd never makes it again"))
		}
	}
	for _, node := range v.standbys() {
		for _, slot := range v.Reports[node].Slots {
			if !slot.Active && !slot.Synced && !slot.Failover {
				alerts = append(alerts, alert(fmt.Sprintf("the slot %s on the standby %s is not in use", slot.Name, node),
					"it holds WAL there; drop it if it is left from the node's time as the primary"))
			}
		}
	}
	return alerts
}

// cautions lists what a person should know before a move to a node.
func (v View) cautions(to model.MemberName) (warnings []string) {
	if to == v.Holder {
		return nil
	}
	for _, slot := range v.LostSlots(to) {
		warnings = append(warnings, fmt.Sprintf("%s has no copy of the slot %s, so its consumer will have to start afresh", to, slot))
	}
	return append(warnings, v.TLSChanges(to)...)
}

// LostSlots names the primary's slots, other than failoverd's, that a node could not carry on.
func (v View) LostSlots(to model.MemberName) (names []string) {
	for _, slot := range v.Reports[v.Holder].Slots {
		if !slices.ContainsFunc(v.Reports[to].Slots, func(s model.Slot) bool { return s.Name == slot.Name && (s.Synced || !s.Logical) }) {
			names = append(names, slot.Name)
		}
	}
	return names
}
