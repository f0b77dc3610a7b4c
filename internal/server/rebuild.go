package server

import (
	"context"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/state"
	"github.com/failoverd/failoverd/internal/watch"
)

func (s *server) initDB(ctx context.Context, r api.Request[api.Empty]) (api.Placement, error) {
	view, err := serviceView(s, r)
	if err != nil {
		return api.Placement{}, err
	}
	command, err := view.InitDB()
	if err == nil {
		_, err = s.propose(ctx, r.Caller.String(), command)
	}
	return api.Placement{Node: command.Node, Region: view.Spec.Home}, err
}

// rebuildOrReplace first gives a service with no database the one in its backups, if the replacement would then start.
func (s *server) rebuildOrReplace(ctx context.Context, r api.Request[api.ReplaceRequest]) (api.Run, error) {
	view, err := serviceView(s, r)
	if err != nil || view.Epoch > 0 || r.Body.DryRun {
		return s.replace(ctx, r)
	}
	trial := r
	trial.Body.DryRun = true
	planned, err := s.replace(ctx, trial)
	if err != nil {
		return planned, err
	}
	order := api.RecordOrder{Key: r.Body.Key}
	if order.Plan, err = view.Cluster.BackupPlan(view.Name); err != nil {
		return api.Run{}, err
	}
	command := state.Rebuild{Service: view.Name, Node: planned.To.Node, SystemID: order.Plan.SystemID}
	if command.Record, err = askAgent[api.ServiceRecord](ctx, s, command.Node, api.RouteNodeRecord, order, surveyTimeout); err != nil {
		return api.Run{}, final(err)
	}
	after, err := s.propose(ctx, r.Caller.String(), command)
	if err != nil {
		return api.Run{}, err
	}
	// The rules go by what the node reports in its new epoch. If that takes long, they say so.
	waiting, cancel := context.WithTimeout(ctx, api.Freshness)
	defer cancel()
	for heard := false; !heard && watch.Sleep(waiting, tick, nil); {
		_, heard = s.view(after, view.Name).Report(command.Node)
	}
	return s.replace(ctx, r)
}
