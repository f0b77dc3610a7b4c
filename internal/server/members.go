package server

import (
	"context"
	"slices"
	"strconv"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// admit answers from the state just after its own entry, so the member learns
// of every revocation that an earlier incarnation could have confirmed.
func (s *server) admit(ctx context.Context, r api.Request[api.AdmitRequest]) (api.Admission, error) {
	name := r.Caller.Name
	_, isServer := s.servers(s.state.Get())[name]
	_, _, isNode := s.state.Get().Topology.FindNode(name)
	switch {
	case r.Body.Incarnation == "" || len(r.Body.Incarnation) > 64:
		return api.Admission{}, model.Errorf(model.CodeInvalid, "an incarnation has 1 to 64 characters")
	case r.Caller.Role == model.RoleServer && !isServer:
		return api.Admission{}, model.Errorf(model.CodeNotFound, "the topology has no server %s yet; run drctl apply", name)
	case r.Caller.Role == model.RoleAgent && !isNode:
		return api.Admission{}, model.Errorf(model.CodeNotFound, "the topology has no node %s yet; run drctl apply", name)
	}
	if isServer {
		s.membership <- struct{}{}
		defer func() { <-s.membership }()
	}
	if isServer && r.Body.NoLog && slices.Contains(s.host.Voters(), name) {
		if err := s.raft.Load().RemoveVoter(ctx, name); err != nil {
			return api.Admission{}, err
		}
	}
	after, err := s.propose(ctx, "", state.Admit{Member: name, Incarnation: r.Body.Incarnation})
	if err != nil {
		return api.Admission{}, err
	}
	admission := api.Admission{Formation: after.Formation, Generation: s.generation, Grants: map[model.ServiceName]model.Granting{}}
	if assignment, ok := after.Assignment(name); ok {
		admission.Assignment, admission.Grants[assignment.Service] = &assignment, assignment.Granting
	} else if !isServer {
		return admission, model.Errorf(model.CodeNotFound, "the topology no longer has a node %s", name)
	} else {
		for service := range after.Services {
			admission.Grants[service] = after.Granting(service)
		}
	}
	if after.Members[name].Replaces {
		for _, granting := range admission.Grants {
			admission.Wait = max(admission.Wait, granting.Length)
		}
	}
	return admission, nil
}

// assignment waits for one that is newer than the agent's. Any server may
// answer from any state, since every state that it has seen was committed.
func (s *server) assignment(ctx context.Context, r api.Request[api.Empty]) (*api.Assigned, error) {
	query := r.HTTP.URL.Query()
	after, err := strconv.ParseUint(query.Get("after"), 10, 64)
	if err != nil {
		return nil, model.Errorf(model.CodeInvalid, "after must be a version, not %q", query.Get("after"))
	}
	ctx, cancel := context.WithTimeout(ctx, api.AssignmentWait)
	defer cancel()
	owners, _ := s.changes.owners.Until(ctx, func(owners map[model.MemberName]model.ServiceName) bool { return owners[r.Caller.Name] != "" })
	service := owners[r.Caller.Name]
	current := s.untilService(ctx, service, func(current *state.State) bool {
		_, kept := current.Topology.Services[service].Nodes()[r.Caller.Name]
		return kept && current.Service(service).Version > after
	})
	if current.Formation != "" && string(current.Formation) != query.Get("formation") {
		return nil, model.Errorf(model.CodeConflict, "%s belongs to an earlier formation of the cluster, whose servers have lost their state", r.Caller.Name)
	}
	if assignment, ok := current.Assignment(r.Caller.Name); ok && assignment.Version > after {
		return &api.Assigned{Assignment: assignment, Underway: underway(current, assignment.Service)}, nil
	}
	return nil, nil
}

func (s *server) report(_ context.Context, r api.Request[model.Report]) (api.Underway, error) {
	s.board.putReport(r.Caller.Name, r.Body)
	if s.leading.Load() && !s.state.Get().Admitted(r.Caller.Name, r.Body.Incarnation) {
		return api.Underway{}, model.Errorf(model.CodeConflict, "the cluster has admitted another copy of the directory of %s; "+
			"if this is the one to keep, stop the other, remove member.json from this one's state and start it again", r.Caller.Name)
	}
	return underway(s.state.Get(), s.changes.owners.Get()[r.Caller.Name]), nil
}

func (s *server) observed(_ context.Context, r api.Request[api.Observation]) (api.Empty, error) {
	switch joined := s.raft.Load() != nil; {
	case r.Body.Generation < s.leastGeneration, joined && r.Body.Generation < s.generation:
		return api.Empty{}, model.Errorf(model.CodeConflict, "%s is of an earlier generation", r.Caller.Name)
	case !joined:
	case r.Body.Generation > s.generation:
		s.supersede(r.Caller.Name)
	default:
		s.board.putObservation(r.Caller.Name, r.Body)
	}
	return api.Empty{}, nil
}

func (s *server) revoke(ctx context.Context, r api.Request[api.Revocation]) (api.Empty, error) {
	grantor := s.grantor.Load()
	if grantor == nil {
		return api.Empty{}, model.Errorf(model.CodeUnavailable, "%s is not admitted yet", s.name)
	}
	return api.Empty{}, grantor.Revoke(ctx, r.Body)
}
