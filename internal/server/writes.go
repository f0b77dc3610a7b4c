package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/state"
)

// maxReason bounds the text that a person can put into the history.
const maxReason = 1000

func checkReason(reason string) error {
	if len(reason) > maxReason {
		return api.Errorf(api.CodeTooLarge, "the reason has %d bytes, and the limit is %d", len(reason), maxReason)
	}
	return nil
}

func (s *server) apply(ctx context.Context, r api.Request[api.ApplyRequest]) (api.ApplyResult, error) {
	next, err := config.Parse(r.Body.FileName, r.Body.File)
	if err != nil {
		return api.ApplyResult{}, api.Errorf(api.CodeInvalid, "%v", err)
	}
	current := s.state.Get()
	if err := cmp.Or(s.checkServers(next), current.CheckTopology(next)); err != nil {
		return api.ApplyResult{}, err
	}
	result := api.ApplyResult{Version: current.TopologyVersion, Changes: append([]string{}, config.Diff(current.Topology, next)...), Warnings: next.Warnings()}
	for _, name := range next.ServerNames() {
		if old, known := current.Topology.Servers[name]; known && (old.DNS != next.Servers[name].DNS || old.Health != next.Servers[name].Health) {
			result.Warnings = append(result.Warnings, fmt.Sprintf(
				"%s takes its listeners from its directory: run drctl init again, copy its node.json and restart it", name))
		}
	}
	if r.Body.DryRun || len(result.Changes) == 0 {
		return result, nil
	}
	change := state.SetTopology{IfVersion: *cmp.Or(r.Body.IfVersion, &current.TopologyVersion), Topology: next, Changes: result.Changes}
	after, err := s.propose(ctx, r.Caller.String(), change)
	if err != nil {
		return api.ApplyResult{}, err
	}
	result.Version, result.Applied = after.TopologyVersion, true
	return result, nil
}

// checkServers refuses a file that describes other servers than those that formed the cluster.
func (s *server) checkServers(next config.Topology) error {
	if next.Cluster != s.dir.Cluster {
		return api.Errorf(api.CodeInvalid, "the file describes the cluster %q, but these servers are %q", next.Cluster, s.dir.Cluster)
	}
	if !maps.EqualFunc(next.Servers, s.dir.Servers, func(server config.Server, address config.Address) bool { return server.Address == address }) {
		var servers []string
		for _, name := range slices.Sorted(maps.Keys(s.dir.Servers)) {
			servers = append(servers, fmt.Sprintf("%s at %s", name, s.dir.Servers[name]))
		}
		return api.Errorf(api.CodeInvalid, "the names and addresses of a cluster's servers cannot change; they are %s", state.List(servers))
	}
	return nil
}

func (s *server) failover(ctx context.Context, r api.Request[api.FailoverRequest]) (api.Run, error) {
	view, err := serviceView(s, r)
	if err != nil {
		return api.Run{}, err
	}
	current, name := view.Cluster, view.Name
	intent, err := view.Intent(r.Body)
	if err := cmp.Or(err, checkReason(r.Body.Reason)); err != nil {
		return api.Run{}, err
	}
	last, ran := current.LatestRun(name)
	switch {
	case ran && last.Epoch == r.Body.IfEpoch && last.By == r.Caller.String() && last.Intent.To == intent.To &&
		!r.Body.DryRun && (last.Status == api.RunRunning || last.Promoted):
		return last.Describe(time.Now()), nil // the same request, sent again
	case last.Status == api.RunRunning && !last.Promoted:
		return api.Run{}, api.Errorf(api.CodeConflict, "run %d is already failing %s over; see: drctl run show %d", last.ID, name, last.ID)
	case r.Body.IfEpoch != 0 && r.Body.IfEpoch != view.Epoch:
		return api.Run{}, api.Errorf(api.CodeConflict, "%s has moved meanwhile, to %s in epoch %d", name, state.Name(view.Here()), view.Epoch)
	}
	target, refusal := view.Plan(intent)
	if refusal != nil {
		return api.Run{}, &api.Error{Code: api.CodeRefused, Message: refusal.Reason, Refusal: refusal}
	}
	run := newRun(view, intent, target, cmp.Or(r.Body.Reason, view.Lost(), "asked for by "+r.Caller.String()))
	if r.Body.DryRun {
		return run.Describe(time.Now()), nil
	}
	after, err := s.propose(ctx, r.Caller.String(), state.StartRun{Run: run})
	if err != nil {
		return api.Run{}, err
	}
	run, _ = after.LatestRun(name)
	return run.Describe(time.Now()), nil
}

func (s *server) retry(ctx context.Context, r api.Request[api.Empty]) (api.Run, error) {
	id, err := runID(r)
	if err != nil {
		return api.Run{}, err
	}
	after, err := s.propose(ctx, r.Caller.String(), state.RetryRun{Run: id})
	if err != nil {
		return api.Run{}, err
	}
	run, _ := after.Run(id)
	return run.Describe(time.Now()), nil
}

func (s *server) pause(ctx context.Context, r api.Request[api.PauseRequest]) (api.Empty, error) {
	current := s.state.Get()
	if _, ok := current.Topology.Services[r.Body.Service]; r.Body.Service != "" && !ok {
		return api.Empty{}, noSuchService(current, r.Body.Service)
	}
	err := checkReason(r.Body.Reason)
	if err == nil {
		_, err = s.propose(ctx, r.Caller.String(), state.Pause{Service: r.Body.Service, Paused: r.Body.Paused, Reason: r.Body.Reason})
	}
	return api.Empty{}, err
}
