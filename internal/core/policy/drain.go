package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// DrainPatience is how long a switchover's target may be silent, or stand still, while writes are stopped.
// With the restart that follows, that is less than the lease for which a failover would stop them.
func (v View) DrainPatience() time.Duration {
	return min(max(v.Spec.Failover.Lease.Std()/4, time.Second), 2*time.Second)
}

// DrainWatch follows a switchover's target while the primary stops.
type DrainWatch struct {
	Target model.MemberName
	// Since is when the target last did all that could be expected of it.
	Since              time.Time
	received, replayed wal.LSN
}

// Missed says why the target is given up, from a view with fresh reports in which it is not yet drained.
func (h *DrainWatch) Missed(v View, now time.Time) error {
	holder, holderHeard := v.Reports[v.Holder]
	target, heard := v.Reports[h.Target]
	why, patience := v.ineligible(h.Target), v.DrainPatience()
	switch {
	case heard && why != "":
		return fmt.Errorf("%s %s", h.Target, why)
	case !heard:
		why = "does not answer"
	case target.Position.LSN != h.received || target.Replayed != h.replayed:
		h.Since, h.received, h.replayed = now, target.Position.LSN, target.Replayed
	case !holderHeard, holder.Shutdown == 0 && target.Renewed:
		h.Since = now // It waits for the primary's answer, or for its last checkpoint.
	case target.Position.LSN > holder.Shutdown && holder.Shutdown != 0:
		why = "does not replay the last of the log"
	default:
		why = fmt.Sprintf("gets no more of the log from %s", v.Holder)
	}
	if now.Sub(h.Since) >= patience {
		return fmt.Errorf("%s %s", h.Target, why)
	}
	return nil
}

// WithoutSynchronous returns the command by which commits no longer wait for a switchover's
// missed target, or nil. While the primary is missed too, or the target has all its log,
// that one stays lossless, so that a failover can still use it.
func (v View) WithoutSynchronous(missed model.MemberName) commands.Command {
	holder, heard := v.Reports[v.Holder]
	target := v.Reports[missed]
	if v.Sync.Node != missed || !heard ||
		(target.Phase == model.PhaseStandby && holder.Shutdown != 0 && target.Position.LSN > holder.Shutdown) {
		return nil
	}
	others := slices.DeleteFunc(v.Standbys(), func(node model.MemberName) bool { return node == missed || v.ineligible(node) != "" })
	change := commands.SetSync{Service: v.Name, Epoch: v.Epoch, IfVersion: v.Sync.Version}
	switch others = append(v.Elsewhere(others), others...); {
	case len(others) > 0:
		change.Node, change.Reason = others[0], fmt.Sprintf("commits wait for %s, since %s was missed in a switchover", others[0], missed)
	case v.Spec.Durability() == model.Sync:
		change.Reason = fmt.Sprintf("%s was missed in a switchover, so no standby has every commit", missed)
	default:
		return nil
	}
	return change
}
