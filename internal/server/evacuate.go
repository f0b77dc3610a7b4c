package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/runbooks"
)

func checkRegion(current *state.State, region model.RegionName) error {
	if _, known := current.Topology.Regions[region]; !known {
		return model.Errorf(model.CodeNotFound, "there is no region %.80q; the regions are: %s", region, state.List(slices.Sorted(maps.Keys(current.Topology.Regions))))
	}
	return nil
}

func (s *server) evacuate(ctx context.Context, r api.Request[api.EvacuateRequest]) (model.Run, error) {
	current, region, request := s.state.Get(), model.RegionName(r.HTTP.PathValue("region")), r.Body.FailoverRequest
	to := model.RegionName(request.To)
	if err := cmp.Or(checkRegion(current, region), checkRegion(current, cmp.Or(to, region)), checkReason(request.Reason)); err != nil {
		return model.Run{}, err
	} else if to == region || request.Runbook != "" {
		return model.Run{}, model.Errorf(model.CodeInvalid, "an evacuation goes to other regions, by each service's own runbook")
	}
	moves, err := policy.NewView(current, "", s.clock.now()).Intent(request)
	if err != nil {
		return model.Run{}, err
	}
	if moves.Leave = region; r.Body.Switchover {
		if moves.Kind = state.Switchover; request.AcceptDataLoss {
			moves.Overrides = append(slices.DeleteFunc(moves.Overrides, func(rule string) bool { return rule == model.RuleRPO }), model.RuleUnlogged)
		}
	}
	run := state.Run{
		Runbook: policy.Evacuation(current, region), Intent: state.Intent{Kind: state.Evacuation}, Moves: &moves,
		From: model.Placement{Region: region}, Planned: model.Placement{Region: to}, To: model.Placement{Region: to},
		Reason: cmp.Or(request.Reason, "asked for by "+r.Caller.String()),
	}
	preview, err := s.previewEvacuation(current, run)
	if err != nil || request.DryRun {
		return preview, err
	}
	after, err := s.propose(ctx, r.Caller.String(), state.StartRun{Run: run})
	if err != nil {
		return model.Run{}, err
	}
	return after.Runs[len(after.Runs)-1].Describe(s.clock.now()), nil
}

// previewEvacuation plans each move. One that is refused holds back only those
// that depend on it, so the whole is refused only if nothing could move.
func (s *server) previewEvacuation(current *state.State, run state.Run) (model.Run, error) {
	preview, expected := run.Describe(s.clock.now()), map[runbooks.StepID]time.Duration{}
	stuck := map[runbooks.StepID]bool{}
	var first error
	for i, step := range run.Runbook.Steps {
		view := s.view(current, model.ServiceName(step.With.Service))
		move, err := plan(view, *run.Moves, model.RunRequest{DryRun: true})
		described := view.Preview(move)
		if at := slices.IndexFunc(step.Needs, func(need runbooks.StepID) bool { return stuck[need] }); err == nil && at >= 0 {
			err = fmt.Errorf("it depends on %s", step.Needs[at])
		}
		if stuck[step.ID] = err != nil; err != nil {
			first, described.Error = cmp.Or(first, err), explain(err).Error()
		} else if preview.Steps[i].Expected = described.Expected; described.Expected != nil {
			expected[step.ID], preview.PastRuns = described.Expected.Std(), preview.PastRuns+described.PastRuns
		}
		preview.Moves = append(preview.Moves, described)
	}
	if len(expected) > 0 && len(expected) == len(stuck) {
		ends := policy.StepEnds(run.Runbook, func(step runbooks.Step) time.Duration { return expected[step.ID] })
		preview.Expected = new(model.Duration(slices.Max(slices.Collect(maps.Values(ends)))))
	}
	if slices.Contains(slices.Collect(maps.Values(stuck)), false) {
		return preview, nil
	}
	if refused, ok := errors.AsType[*model.Error](first); ok && refused.Refusal != nil && refused.Refusal.Command != "" {
		refused.Refusal.Command = policy.Command("--region "+string(run.From.Region), *run.Moves, refused.Refusal.Rule)
	}
	return preview, first
}

// explain puts all of a refusal into an error's text.
func explain(err error) error {
	if refusal, ok := errors.AsType[*model.Error](err); ok && refusal.Refusal != nil && refusal.Refusal.Command != "" {
		return fmt.Errorf("%w; to go ahead: %s", refused(refusal.Refusal), refusal.Refusal.Command)
	} else if ok && refusal.Refusal != nil {
		return refused(refusal.Refusal)
	}
	return err
}

// call moves another service. In an ordinary run that goes the same way, to the
// same region, but neither a consent to lose data nor a word on the fence is passed on.
func (e execution) call(ctx context.Context, step runbooks.Step) (string, error) {
	run, _ := e.look()
	if run.Moves != nil {
		return e.move(ctx, step, model.ServiceName(step.With.Service), *run.Moves, "")
	}
	intent := state.Intent{Kind: run.Intent.Kind, To: string(run.To.Region), Overrides: slices.DeleteFunc(slices.Clone(run.Intent.Overrides),
		func(rule string) bool {
			return rule == model.RuleRPO || rule == model.RuleFencers || rule == model.RuleUnlogged
		})}
	return e.move(ctx, step, model.ServiceName(step.With.Service), intent, model.RunbookName(step.With.Runbook))
}

// move has a run of its own take a service where an intent wants it, unless it is there.
func (e execution) move(ctx context.Context, step runbooks.Step, name model.ServiceName, intent state.Intent, book model.RunbookName) (string, error) {
	var child model.RunID
	for refusedSince := time.Now(); ; {
		current, changed := e.watchService(name)
		parent, _ := current.Run(e.id)
		view := e.view(current, name)
		latest, _ := current.LatestRun(name)
		ours := latest.Parent == e.id && latest.ParentStep == step.ID
		if ours && latest.Status == model.RunRunning {
			child = latest.ID
		}
		var command state.Command
		switch own, _ := current.Run(child); {
		case view.Spec.Home == "":
			return "", runbooks.Permanent(noSuchService(current, name))
		case latest.Status == model.RunRunning && descends(current, e.id, latest.ID):
			return "", runbooks.Permanent(fmt.Errorf("run %d of %s waits for this step, so the step cannot move %[2]s", latest.ID, name))
		case child != 0 && own.Status == model.RunSucceeded:
			return fmt.Sprintf("run %d has moved %s to %s", child, name, state.Name(own.To)), nil
		case child != 0 && own.Status != model.RunRunning && own.Status != model.RunSuperseded:
			return "", runbooks.Permanent(fmt.Errorf("run %d %s: %s", child, own.Status, own.Error))
		case latest.Status == model.RunRunning && (ours || latest.Promoted || !latest.YieldsTo(view.Service, intent)):
			refusedSince = time.Now()
		case latest.Status == model.RunFailed && latest.Promoted && latest.ExpectedEpoch() == view.Epoch && (ours || (intent.Leave != "" && latest.To.Region != intent.Leave)):
			// It has moved, and only the rest of that run is missing.
			command = state.RetryRun{Run: latest.ID}
		case view.IsAt(intent.To) || (intent.Leave != "" && view.HasLeft(intent.Leave)):
			return fmt.Sprintf("%s is on %s", name, state.Name(view.Here())), nil
		case parent.Intent.Automatic && view.AutomationPaused():
			return "", runbooks.Permanent(fmt.Errorf("automation is paused for %s", name))
		case parent.Intent.Automatic && len(parent.Approvals) == 0 && (view.Spec.Failover.Mode != model.Automatic || view.Declined != 0):
			return "", runbooks.Permanent(fmt.Errorf("only a person may move %s; to go on, do that and: drctl run retry %d", name, e.id))
		default:
			run, err := plan(view, intent, model.RunRequest{Runbook: book, Reason: fmt.Sprintf("part of run %d: %s", e.id, parent.Reason)})
			if run.Parent, run.ParentStep = e.id, step.ID; err == nil {
				command = state.StartRun{Run: run}
			} else if time.Since(refusedSince) > rulePatience {
				return "", runbooks.Permanent(explain(err))
			}
		}
		if command != nil {
			if after, err := e.propose(ctx, parent.By, command); err == nil {
				started, _ := after.LatestRun(name)
				child = started.ID
			} else if time.Since(refusedSince) > rulePatience {
				return "", err
			}
			changed = nil
		}
		if !watch.Sleep(ctx, tick, changed) {
			return "", ctx.Err()
		}
	}
}

// descends reports whether a run is another, or part of it.
func descends(current *state.State, id, ancestor model.RunID) bool {
	for id > ancestor {
		run, _ := current.Run(id)
		id = run.Parent
	}
	return id == ancestor
}
