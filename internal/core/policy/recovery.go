package policy

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

// worthWaiting reports whether a holder that has used up its restart budget should keep the service all the same,
// because it may soon be back with commits that no standby is known to have.
func (v View) worthWaiting(holder model.Report) bool {
	if holder.Effort == "" || (v.Sync.Lossless && v.ineligible(v.Sync.Node) == "") {
		return false
	}
	// Whatever has just let the standbys start may have mended the holder too. If commits wait, the rule rpo holds them back.
	eligible := slices.DeleteFunc(v.standbys(), func(node model.MemberName) bool { return v.ineligible(node) != "" })
	settled := slices.ContainsFunc(eligible, func(node model.MemberName) bool { return !v.Reports[node].JustStarted })
	return holder.Effort == model.Progressing || (len(eligible) > 0 && !settled && !v.Spec.Durability().Waits())
}

// whyWaiting ends the reason of a service that stays with a holder past its restart budget.
func (v View) whyWaiting(holder model.Report) string {
	if holder.Unfit == "" || !v.worthWaiting(holder) {
		return ""
	}
	why := "a standby has only just started"
	if holder.Effort == model.Progressing {
		why = fmt.Sprintf("it is making progress within the RTO of %s", v.Spec.Objectives.RTO)
	}
	return fmt.Sprintf("; it is past its restart budget, but %s, and it may have commits that no standby has", why)
}
