package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// maxReason bounds the text that a person can put into the history.
const maxReason = 1000

// maxFileName bounds the label that every problem of a file repeats.
const maxFileName = 1000

func checkReason(reason string) error {
	if len(reason) > maxReason {
		return model.Errorf(model.CodeTooLarge, "the reason has %d bytes, and the limit is %d", len(reason), maxReason)
	}
	return nil
}

func (s *server) apply(ctx context.Context, r api.Request[api.ApplyRequest]) (api.ApplyResult, error) {
	if name := r.Body.FileName; len(name) > maxFileName {
		return api.ApplyResult{}, model.Errorf(model.CodeTooLarge, "the file's name has %d bytes, and the limit is %d", len(name), maxFileName)
	}
	next, err := config.Parse(r.Body.FileName, r.Body.File)
	if err != nil {
		return api.ApplyResult{}, model.Errorf(model.CodeInvalid, "%v", err)
	}
	current := s.state.Get()
	if err := cmp.Or(s.checkServers(next), current.CheckTopology(next)); err != nil {
		return api.ApplyResult{}, err
	}
	result := api.ApplyResult{Version: current.TopologyVersion, Changes: append([]string{}, config.Diff(current.Topology, next)...), Warnings: config.Warnings(next)}
	if len(result.Changes) == 0 && len(current.TopologyFile) == 0 {
		result.Changes = []string{"+ the text of the file, to keep with the backups"}
	}
	for _, name := range next.ChangedListeners(current.Topology) {
		result.Warnings = append(result.Warnings, fmt.Sprintf("%s takes its listeners from its directory: run drctl init again, copy its node.json and restart it", name))
	}
	untried, err := s.tryOnNodes(ctx, current.Topology, next)
	if err != nil {
		return api.ApplyResult{}, err
	}
	result.Warnings = slices.Concat(result.Warnings, untried, s.consequences(ctx, current, next), s.durabilityNotes(ctx, current, next))
	if result.Risks = config.Risks(current.Topology, next); r.Body.DryRun || len(result.Changes) == 0 {
		return result, nil
	}
	if err := r.Body.CheckConsent(result.Risks, "drctl apply -f FILE"); err != nil {
		return api.ApplyResult{}, err
	}
	// The risks are those of the change from this version, and of no later one.
	if planned := r.Body.IfVersion; planned != nil && *planned > current.TopologyVersion {
		return api.ApplyResult{}, model.Errorf(model.CodeConflict, "the topology is at version %d, not %d", current.TopologyVersion, *planned)
	}
	change := state.SetTopology{
		IfVersion: *cmp.Or(r.Body.IfVersion, &current.TopologyVersion), Topology: next, File: r.Body.File,
		Changes: append(consented(result.Risks), result.Changes...),
	}
	after, err := s.propose(ctx, r.Caller.String(), change)
	if err != nil {
		return api.ApplyResult{}, err
	}
	result.Version, result.Applied = after.TopologyVersion, true
	return result, nil
}

// checkServers refuses a file for another cluster, and a first file with other servers than those that formed it.
func (s *server) checkServers(next model.Topology) error {
	if next.Cluster != s.dir.Cluster {
		return model.Errorf(model.CodeInvalid, "the file describes the cluster %q, but these servers are %q", next.Cluster, s.dir.Cluster)
	}
	if s.state.Get().TopologyVersion == 0 && !maps.Equal(next.ServerAddresses(), s.dir.Servers) {
		var servers []string
		for _, name := range slices.Sorted(maps.Keys(s.dir.Servers)) {
			servers = append(servers, fmt.Sprintf("%s at %s", name, s.dir.Servers[name]))
		}
		return model.Errorf(model.CodeInvalid, "the first topology must have the servers that formed the cluster: %s", state.List(servers))
	}
	return nil
}

func (s *server) retry(ctx context.Context, r api.Request[api.Empty]) (model.Run, error) {
	run, err := changeRun(ctx, s, r, "", func(id model.RunID) state.Command { return state.RetryRun{Run: id} })
	if latest, ok := s.state.Get().LatestRun(run.Service); err == nil && ok && run.Status != model.RunRunning {
		// A stranded run is finished under a new number.
		run = latest.Describe(s.clock.now())
	}
	return run, err
}

func (s *server) approve(ctx context.Context, r api.Request[api.Decision]) (model.Run, error) {
	return changeRun(ctx, s, r, r.Body.Reason, func(id model.RunID) state.Command { return state.Approve{Run: id, Reason: r.Body.Reason} })
}

func (s *server) abort(ctx context.Context, r api.Request[api.Decision]) (model.Run, error) {
	return changeRun(ctx, s, r, r.Body.Reason, func(id model.RunID) state.Command { return state.AbortRun{Run: id, Reason: r.Body.Reason} })
}

// changeRun commits a command on the run that a request's path names.
func changeRun[In any](ctx context.Context, s *server, r api.Request[In], reason string, command func(model.RunID) state.Command) (model.Run, error) {
	id, err := runID(r)
	if err := cmp.Or(err, checkReason(reason)); err != nil {
		return model.Run{}, err
	}
	after, err := s.propose(ctx, r.Caller.String(), command(id))
	if err != nil {
		return model.Run{}, err
	}
	run, _ := after.Run(id)
	return run.Describe(s.clock.now()), nil
}

func (s *server) pause(ctx context.Context, r api.Request[api.PauseRequest]) (api.Empty, error) {
	current := s.state.Get()
	if _, ok := current.Topology.Services[r.Body.Service]; r.Body.Service != "" && !ok {
		return api.Empty{}, noSuchService(current, r.Body.Service)
	}
	var command state.Command = state.Pause{Service: r.Body.Service, Paused: r.Body.Paused, Reason: r.Body.Reason}
	err := checkReason(r.Body.Reason)
	if region := r.Body.Region; region != "" && (r.Body.Paused || r.Body.Service != "") {
		err = model.Errorf(model.CodeInvalid, "a region can only be resumed, and for all services")
	} else if region != "" {
		command, err = state.ReturnRegion{Region: region}, cmp.Or(err, checkRegion(current, region))
	}
	if err == nil {
		_, err = s.propose(ctx, r.Caller.String(), command)
	}
	return api.Empty{}, err
}
