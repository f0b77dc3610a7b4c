package agent

import (
	"context"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// seize makes a standby the holder with no server and no proof, on the word of a
// person at its host that the old primary is off. The body names that primary.
func (r *reporter) seize(ctx context.Context, request api.Request[model.MemberName]) (api.Empty, error) {
	if request.Caller.Name != r.name {
		return api.Empty{}, model.Errorf(model.CodeForbidden, "only %s may promote %[1]s", r.name)
	}
	r.assignments.saving.Lock()
	defer r.assignments.saving.Unlock()
	report, err := r.fresh(ctx)
	a := r.assignments.Get()
	switch {
	case err != nil:
		return api.Empty{}, err
	case a.Holder != request.Body:
		return api.Empty{}, model.Errorf(model.CodeConflict, "the primary is now %s, not %s", a.Holder, request.Body)
	case report.Phase != model.PhaseStandby || report.Epoch != a.Epoch || !a.Lineage.Contains(wal.Position{Timeline: report.Position.Timeline, LSN: report.Replayed}):
		return api.Empty{}, model.Errorf(model.CodeRefused, "only a standby can be promoted, and %s is %s: %s", r.name, report.Phase, report.Detail)
	case report.Renewed || report.Hearing || (a.Terms.Suspended && report.Streaming):
		return api.Empty{}, model.Errorf(model.CodeRefused, "%s is not off: %s has just heard from it", a.Holder, r.name)
	}
	// If the old primary is alive after all, this node at least no longer helps it to a lease.
	if err := r.grantor.Revoke(ctx, api.Revocation{Formation: a.Formation, Service: a.Service, Epoch: a.Epoch}); err != nil {
		return api.Empty{}, err
	}
	next := state.Seize(a, r.name, r.member.Incarnation, report.Position.Timeline)
	r.log.Warn("promoting on a person's word that the old primary is off", "old", a.Holder, "epoch", next.Epoch)
	defer r.wake()
	return api.Empty{}, r.assignments.save(next)
}
