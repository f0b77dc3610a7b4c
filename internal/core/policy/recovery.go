package policy

import (
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

// WorthWaiting reports whether a holder that has used up its restart budget should keep the service all the same,
// because it may soon be back with commits that no standby is known to have.
func (v View) WorthWaiting(holder model.Report) bool {
	if holder.Effort == "" || (v.Sync.Lossless && v.ineligible(v.Sync.Node) == "") {
		return false
	}
	// Whatever has just let the standbys start may have mended the holder too. If commits wait, the rule rpo holds them back.
	eligible := slices.DeleteFunc(v.Standbys(), func(node model.MemberName) bool { return v.ineligible(node) != "" })
	settled := slices.ContainsFunc(eligible, func(node model.MemberName) bool { return !v.Reports[node].JustStarted })
	return holder.Effort == model.Progressing || (len(eligible) > 0 && !settled && !v.Spec.Durability().Waits())
}
