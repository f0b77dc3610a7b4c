package node

import (
	"context"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// Handle serves the routes by which a leader fences, inspects and moves the node.
func (n *Node) Handle(mux api.Mux) {
	api.Handle(mux, api.RouteRevoke, func(ctx context.Context, r api.Request[api.Revocation]) (api.Empty, error) {
		return api.Empty{}, n.Grantor.Revoke(ctx, r.Body)
	})
	api.Handle(mux, api.RouteSurrender, func(ctx context.Context, r api.Request[api.Revocation]) (model.Report, error) {
		return n.Surrender(ctx, r.Body)
	})
	api.Handle(mux, api.RouteInspect, func(ctx context.Context, _ api.Request[api.Empty]) (model.Report, error) {
		return n.Reporter.Fresh(ctx)
	})
	api.Handle(mux, api.RouteNodeAssignment, func(context.Context, api.Request[api.Empty]) (model.AgentState, error) {
		return model.AgentState{Incarnation: n.Member.Incarnation, Assignment: n.Assignments.Get()}, nil
	})
	api.Handle(mux, api.RouteNodeCheckpoint, func(ctx context.Context, _ api.Request[api.Empty]) (api.Empty, error) {
		return api.Empty{}, n.Reconciler.Checkpoints.Await(ctx)
	})
	api.Handle(mux, api.RouteNodeRestart, func(ctx context.Context, r api.Request[api.RestartOrder]) (api.Empty, error) {
		return api.Empty{}, n.Reconciler.Restart(ctx, r.Body.Token)
	})
	api.Handle(mux, api.RouteNodeSeize, func(ctx context.Context, r api.Request[model.MemberName]) (api.Empty, error) {
		if r.Caller.Name != n.Name {
			return api.Empty{}, model.Errorf(model.CodeForbidden, "only %s may promote %[1]s", n.Name)
		}
		return api.Empty{}, n.promoteItself(ctx, r.Body)
	})
}

// Surrender gives up a revoked epoch, and reports where that leaves the node.
func (n *Node) Surrender(ctx context.Context, revocation api.Revocation) (model.Report, error) {
	if revocation.Formation != n.Member.Formation || revocation.Service != n.Assignments.Get().Service {
		return model.Report{}, model.Errorf(model.CodeForbidden,
			"%s is not a node of %s in this formation of the cluster", n.Name, revocation.Service)
	}
	err := n.Lease.Surrender(ctx, revocation.Epoch)
	return n.Reporter.Current(), err
}

// promoteItself makes a standby the holder with no server and no proof, on the word of a
// person at its host that the old primary is off.
func (n *Node) promoteItself(ctx context.Context, old model.MemberName) error {
	defer n.Wake.Raise()
	_, err := n.Assignments.Replace(func(a model.Assignment) (*model.Assignment, error) {
		report, err := n.Reporter.Fresh(ctx)
		replayed := wal.Position{Timeline: report.Position.Timeline, LSN: report.Replayed}
		switch {
		case err != nil:
			return nil, err
		case a.Holder != old:
			return nil, model.Errorf(model.CodeConflict, "the primary is now %s, not %s", a.Holder, old)
		case report.Phase != model.PhaseStandby || report.Epoch != a.Epoch || !a.Lineage.Contains(replayed):
			return nil, model.Errorf(model.CodeRefused,
				"only a standby can be promoted, and %s is %s: %s", n.Name, report.Phase, report.Detail)
		case report.Renewed || report.Hearing || (a.Terms.Suspended && report.Streaming):
			return nil, model.Errorf(model.CodeRefused, "%s is not off: %s has just heard from it", a.Holder, n.Name)
		}
		// If the old primary is alive after all, this node at least no longer helps it to a lease.
		if err := n.Grantor.Revoke(ctx, api.Revocation{Formation: a.Formation, Service: a.Service, Epoch: a.Epoch}); err != nil {
			return nil, err
		}
		next := commands.Seize(a, n.Name, n.Member.Incarnation, report.Position.Timeline)
		n.Log.Warn("promoting on a person's word that the old primary is off", "old", a.Holder, "epoch", next.Epoch)
		return &next, nil
	})
	return err
}
