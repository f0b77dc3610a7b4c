package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// restartPatience is how long one node may take to stop and answer again.
const restartPatience = 10 * time.Minute

// restartNodes restarts the standbys and then the primary, since a standby's
// limits must never be below its primary's. A standby keeps the old value of a
// limit that is lowered, so it then restarts once more.
func (e execution) restartNodes(ctx context.Context) (string, error) {
	run, view := e.look()
	order := view.RestartOrder()
	done := slices.Clone(order)
	for _, node := range order {
		if err := e.restartNode(ctx, node, fmt.Sprintf("%d-first", run.ID)); err != nil {
			return "", err
		}
	}
	e.inspect(ctx, view, view.Holder)
	end := view.Reports[view.Holder].Position.LSN
	for _, node := range order[:len(order)-1] {
		var report model.Report
		if err := e.await(ctx, restartPatience, func(_ state.Run, view policy.View) error {
			if e.inspect(ctx, view, node); view.Reports[node].Replayed < end {
				return fmt.Errorf("%s has not caught up with %s", node, view.Holder)
			}
			report = view.Reports[node]
			return nil
		}); err != nil {
			return "", err
		}
		if len(report.Pending) > 0 || report.Raised {
			if err := e.restartNode(ctx, node, fmt.Sprintf("%d-second", run.ID)); err != nil {
				return "", err
			}
			done = append(done, node)
		}
	}
	return "restarted " + state.List(done), nil
}

func (e execution) restartNode(ctx context.Context, node model.MemberName, token string) error {
	// With a checkpoint just before, it stops sooner.
	_, _ = askAgent[api.Empty](ctx, e.server, node, api.RouteNodeCheckpoint, api.Empty{}, restartPatience)
	var failing time.Time
	var failure error
	err := e.await(ctx, restartPatience, func(_ state.Run, view policy.View) error {
		_, err := askAgent[api.Empty](ctx, e.server, node, api.RouteNodeRestart, api.RestartOrder{Token: token}, 5*time.Second)
		// A node that cannot start must end the run before the next is touched, and not after the whole patience.
		if report := view.Reports[node]; err != nil && report.Phase == model.PhaseFailed {
			if failing = cmp.Or(failing, time.Now()); time.Since(failing) > 2*rulePatience {
				failure = fmt.Errorf("%s does not start: %s", node, report.Detail)
				return nil
			}
		}
		if model.CodeOf(err) == model.CodeInvalid {
			failure = err
			return nil
		}
		return err
	})
	if failure != nil {
		return runbooks.Permanent(failure)
	}
	return err
}

// consequences says what a change of the topology leaves for a person to do.
func (s *server) consequences(ctx context.Context, current *state.State, next model.Topology) (notes []string) {
	for _, name := range current.Topology.ServerNames() {
		if _, kept := next.Servers[name]; !kept {
			notes = append(notes, fmt.Sprintf("stop %s once every service is protected again", name))
		}
	}
	for _, name := range current.Topology.ServiceNames() {
		old, spec := current.Topology.Services[name], next.Services[name]
		for _, node := range old.NodeNames() {
			if _, kept := spec.Nodes()[node]; !kept {
				notes = append(notes, fmt.Sprintf("%s keeps its data in %s and goes on running; stop it yourself", node, old.Nodes()[node].DataDir))
			}
		}
		if old.Backup != nil && spec.Backup != nil && spec.Backup.Engine == model.EngineBuiltin && old.Backup.Verify.Node != spec.Backup.Verify.Node {
			notes = append(notes, fmt.Sprintf("the restore tests of %s move to %s, which needs backup.key; run drctl init again, and copy that to its directory", name, spec.Backup.Verify.Node))
		}
		if old.Database == nil || spec.Database == nil || current.Service(name).SystemID == "" {
			continue
		}
		changed := slices.Concat(slices.Collect(maps.Keys(old.Database.Parameters)), slices.Collect(maps.Keys(spec.Database.Parameters)))
		changed = slices.DeleteFunc(changed, func(key string) bool { return old.Database.Parameters[key] == spec.Database.Parameters[key] })
		if len(changed) == 0 {
			continue
		}
		if waiting, err := askAgent[[]string](ctx, s, current.Service(name).Holder, api.RouteNodeParameters, changed, time.Second); err != nil {
			notes = append(notes, fmt.Sprintf("the primary of %s does not say which parameters need a restart; drctl status will", name))
		} else if len(waiting) > 0 {
			notes = append(notes, fmt.Sprintf("these parameters of %s need a restart: %s; after this, run: drctl restart %[1]s", name, state.List(waiting)))
		}
	}
	return notes
}
