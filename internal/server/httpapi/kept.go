package httpapi

import (
	"context"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/server/peers"
)

// removeKept first asks every node whether it would, so that a refusal leaves all as it was.
func (a *API) removeKept(ctx context.Context, r api.Request[model.RemoveKeptRequest], view policy.View) (summary.KeptRemoval, error) {
	plan, err := view.PlanKeptRemoval(r.Body)
	if err != nil || len(plan.Directories) == 0 {
		return plan, err
	}
	var dataDirs []string
	for _, service := range view.Cluster.Topology.Services {
		for _, node := range service.Nodes() {
			dataDirs = append(dataDirs, node.DataDir)
		}
	}
	paths := map[model.MemberName][]string{}
	for _, dir := range plan.Directories {
		paths[dir.Node] = append(paths[dir.Node], dir.Path)
	}
	order := func(dryRun bool) error {
		for node, own := range paths {
			order := api.RemoveKeptOrder{Paths: own, DataDirs: dataDirs, DryRun: dryRun}
			_, err := peers.AskAgent[api.Empty](ctx, a.Peers, node, api.RouteNodeRemoveKept, order, 2*time.Second)
			if model.CodeOf(err) == model.CodeUnavailable {
				return fmt.Errorf("the agent of %s does not answer: %w", node, final(err))
			} else if err != nil {
				return err
			}
		}
		return nil
	}
	if err := order(true); err != nil || r.Body.DryRun {
		return plan, err
	}
	if _,
		err := a.Store.Propose(ctx, r.Caller.String(), commands.RemoveKept{Service: view.Name, Directories: plan.Directories}); err != nil {
		return plan, err
	}
	return plan, order(false)
}
