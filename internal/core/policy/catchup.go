package policy

import (
	"fmt"

	"github.com/failoverd/failoverd/internal/core/model"
)

// CatchingUp reports whether a promotion should wait for a standby to take more from the archive.
func (v View) CatchingUp(node model.MemberName) bool {
	return v.Reports[node].CatchUp.Awaited && !v.hasEveryCommit(node)
}

// archiveLead says which is ahead, a standby or the archive, if that matters and the standby has looked.
func (v View) archiveLead(node model.MemberName) string {
	switch found := v.Reports[node].CatchUp; {
	case v.hasEveryCommit(node):
	case found.Ahead && found.Trouble != "":
		return fmt.Sprintf("the archive is ahead of %s, which cannot take from it: %s", node, found.Trouble)
	case found.Ahead:
		return fmt.Sprintf("the archive is ahead of %s, which replays it before a promotion", node)
	case found.Trouble != "":
		return fmt.Sprintf("the archive may be ahead of %s, which cannot read it: %s", node, found.Trouble)
	case found.Level && found.Segments > 0:
		return fmt.Sprintf("the archive was ahead of %s, which has now replayed all of it", node)
	case found.Level:
		return fmt.Sprintf("%s has all that the archive has", node)
	case v.Spec.Backup != nil && v.Lost() != "":
		return fmt.Sprintf("the archive may be ahead of %s, which has had no answer from it yet", node)
	}
	return ""
}

// HasLossless reports whether a standby that has every commit is there.
func (v View) HasLossless() bool { return v.Sync.Lossless && v.ineligible(v.Sync.Node) == "" }
