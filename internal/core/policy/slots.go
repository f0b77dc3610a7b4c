package policy

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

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
