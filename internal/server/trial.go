package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// tryOnNodes refuses a topology with a new parameter or access rule that a node's PostgreSQL rejects.
// A node that does not answer gets a note, since a topology must be able to change while a region is lost.
func (s *server) tryOnNodes(ctx context.Context, current, next model.Topology) (notes []string, err error) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	objectors := map[string][]model.MemberName{}
	for name, spec := range next.Services {
		old := current.Services[name]
		if old.Database == nil || spec.Database == nil {
			continue
		}
		order := trialOrder(*old.Database, *spec.Database)
		for _, node := range old.NodeNames() {
			if _, kept := spec.Nodes()[node]; !kept || len(order.Changed)+len(order.HBA) == 0 {
				continue
			}
			calls.Go(func() {
				objections, err := askAgent[[]string](ctx, s, node, api.RouteNodeTrial, order, api.TrialWait)
				mu.Lock()
				defer mu.Unlock()
				for _, objection := range objections {
					objectors[objection] = append(objectors[objection], node)
				}
				if err != nil {
					notes = append(notes, fmt.Sprintf("%s could not try the new configuration out (%v); drctl status will name what it rejects", node, err))
				}
			})
		}
	}
	calls.Wait()
	if len(objectors) == 0 {
		return slices.Sorted(slices.Values(notes)), nil
	}
	var lines []string
	for _, objection := range slices.Sorted(maps.Keys(objectors)) {
		lines = append(lines, fmt.Sprintf("PostgreSQL on %s rejects %s", state.List(slices.Sorted(slices.Values(objectors[objection]))), objection))
	}
	return nil, model.Errorf(model.CodeInvalid, "%s", strings.Join(lines, "\n"))
}

func trialOrder(old, next model.Database) api.TrialOrder {
	order := api.TrialOrder{Parameters: next.Parameters}
	for name, value := range next.Parameters {
		if was, had := old.Parameters[name]; !had || was != value {
			order.Changed = append(order.Changed, name)
		}
	}
	if !slices.Equal(old.HBA, next.HBA) {
		order.HBA = next.HBA
	}
	return order
}
