package membership

import (
	"context"
	"slices"
	"strconv"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Admit answers from the state just after its own entry, so the member learns
// of every revocation that an earlier incarnation could have confirmed.
func (m *Member) Admit(ctx context.Context, r api.Request[api.AdmitRequest]) (api.Admission, error) {
	name := r.Caller.Name
	_, isServer := m.peers.Servers(m.store.Get())[name]
	_, _, isNode := m.store.Get().Topology.FindNode(name)
	switch {
	case r.Body.Incarnation == "" || len(r.Body.Incarnation) > 64:
		return api.Admission{}, model.Errorf(model.CodeInvalid, "an incarnation has 1 to 64 characters")
	case r.Caller.Role == model.RoleServer && !isServer:
		return api.Admission{}, model.Errorf(model.CodeNotFound, "the topology has no server %s yet; run drctl apply", name)
	case r.Caller.Role == model.RoleAgent && !isNode:
		return api.Admission{}, model.Errorf(model.CodeNotFound, "the topology has no node %s yet; run drctl apply", name)
	}
	if isServer {
		m.changing.Lock()
		defer m.changing.Unlock()
	}
	if isServer && r.Body.NoLog && slices.Contains(m.store.Host.Voters(), name) {
		if err := m.store.Raft.Load().RemoveVoter(ctx, name); err != nil {
			return api.Admission{}, err
		}
	}
	after, err := m.store.Propose(ctx, "", commands.Admit{Member: name, Incarnation: r.Body.Incarnation})
	if err != nil {
		return api.Admission{}, err
	}
	admission := api.Admission{Formation: after.Formation, Generation: m.Generation, Grants: map[model.ServiceName]model.Granting{}}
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

// Assignment waits for one that is newer than the agent's. Any server may
// answer from any state, since every state that it has seen was committed.
func (m *Member) Assignment(ctx context.Context, r api.Request[api.Empty]) (*api.Assigned, error) {
	query := r.HTTP.URL.Query()
	after, err := strconv.ParseUint(query.Get("after"), 10, 64)
	if err != nil {
		return nil, model.Errorf(model.CodeInvalid, "after must be a version, not %q", query.Get("after"))
	}
	ctx, cancel := context.WithTimeout(ctx, api.AssignmentWait)
	defer cancel()
	owners, _ := m.store.Owners.Until(ctx, func(owners map[model.MemberName]model.ServiceName) bool { return owners[r.Caller.Name] != "" })
	service := owners[r.Caller.Name]
	current := m.store.UntilService(ctx, service, func(current *state.State) bool {
		_, kept := current.Topology.Services[service].Nodes()[r.Caller.Name]
		return kept && current.Service(service).Version > after
	})
	if current.Formation != "" && string(current.Formation) != query.Get("formation") {
		return nil, model.Errorf(model.CodeConflict,
			"%s belongs to an earlier formation of the cluster, whose servers have lost their state", r.Caller.Name)
	}
	if assignment, ok := current.Assignment(r.Caller.Name); ok && assignment.Version > after {
		return &api.Assigned{Assignment: assignment, Underway: store.Underway(current, assignment.Service)}, nil
	}
	return nil, nil
}

// Report takes an agent's word.
func (m *Member) Report(_ context.Context, r api.Request[model.Report]) (model.Underway, error) {
	m.observations.PutReport(r.Caller.Name, r.Body)
	if m.store.Leading.Load() && !m.store.Get().Admitted(r.Caller.Name, r.Body.Incarnation) {
		return model.Underway{}, model.Errorf(model.CodeConflict, "the cluster has admitted another copy of the directory of %s; "+
			"if this is the one to keep, stop the other, remove member.json from this one's state and start it again", r.Caller.Name)
	}
	return store.Underway(m.store.Get(), m.store.Owners.Get()[r.Caller.Name]), nil
}

// Observed takes the word of a server of the same generation.
func (m *Member) Observed(_ context.Context, r api.Request[api.Observation]) (api.Empty, error) {
	switch joined := m.store.Raft.Load() != nil; {
	case r.Body.Generation < m.leastGeneration, joined && r.Body.Generation < m.Generation:
		return api.Empty{}, model.Errorf(model.CodeConflict, "%s is of an earlier generation", r.Caller.Name)
	case !joined:
	case r.Body.Generation > m.Generation:
		m.Supersede(r.Caller.Name)
	default:
		m.observations.PutObservation(r.Caller.Name, r.Body)
	}
	return api.Empty{}, nil
}

// Revoke returns once this server's grantor can confirm a revocation.
func (m *Member) Revoke(ctx context.Context, r api.Request[api.Revocation]) (api.Empty, error) {
	grantor := m.Grantor.Load()
	if grantor == nil {
		return api.Empty{}, model.Errorf(model.CodeUnavailable, "%s is not admitted yet", m.store.Self)
	}
	return api.Empty{}, grantor.Revoke(ctx, r.Body)
}
