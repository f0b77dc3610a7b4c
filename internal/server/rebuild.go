package server

import (
	"context"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

func (s *server) initDB(ctx context.Context, r api.Request[api.Empty]) (model.Placement, error) {
	view, err := serviceView(s, r)
	if err != nil {
		return model.Placement{}, err
	}
	command, err := view.InitDB()
	if err == nil {
		_, err = s.propose(ctx, r.Caller.String(), command)
	}
	return model.Placement{Node: command.Node, Region: view.Spec.Home}, err
}

// lostRecord reads what the repositories say of the cluster whose service a replacement would rebuild.
func (s *server) lostRecord(ctx context.Context, view policy.View, intent state.Intent, order api.RecordOrder) (model.ServiceRecord, error) {
	target, refusal := view.Plan(intent)
	if refusal != nil || view.Epoch > 0 || view.Cluster.IsLeaving(view.Name) {
		return model.ServiceRecord{}, nil // No rebuild will start.
	}
	record, err := askAgent[model.ServiceRecord](ctx, s, target.Node, api.RouteNodeRecord, order, surveyTimeout)
	if err != nil {
		return record, final(err)
	}
	return record, nil
}
