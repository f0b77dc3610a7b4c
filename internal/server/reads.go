package server

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/evidence"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

func (s *server) status(ctx context.Context, _ api.Request[api.Empty]) (api.Status, error) {
	status := s.statusOf(s.state.Get(), monitor.Status)
	if !status.Stale {
		return status, nil
	}
	if status.NeedsRecovery = s.lostLogs(ctx); s.logless.Load() {
		return status, model.Errorf(model.CodeUnavailable, "%s", cmp.Or(status.NeedsRecovery, string(s.name)+" has lost its Raft log, and waits for a leader to send it"))
	}
	return status, nil
}

func (s *server) overview(context.Context, api.Request[api.Empty]) (api.Overview, error) {
	current := s.state.Get()
	s.checks.watch()
	overview := api.Overview{
		Time: s.clock.now(), TopologyVersion: current.TopologyVersion, Outlooks: map[model.ServiceName]model.Outlook{},
		Regions: append([]model.RegionName{}, slices.Sorted(maps.Keys(current.Topology.Regions))...),
	}
	overview.Status = s.statusOf(current, func(view policy.View) model.ServiceStatus {
		status := monitor.Status(view)
		overview.Outlooks[view.Name] = monitor.Outlook(view, status)
		return status
	})
	return overview, nil
}

func (s *server) statusOf(current *state.State, describe func(policy.View) model.ServiceStatus) api.Status {
	status := api.Status{Cluster: s.dir.Cluster, AnsweredBy: s.name, Stale: !s.leading.Load(), Paused: current.Paused, Services: []model.ServiceStatus{}}
	if !status.Stale {
		status.Leader = s.name
	}
	for _, server := range api.Endpoints(s.servers(current)) {
		name := server.Name
		_, heard := s.board.observation(name)
		status.Servers = append(status.Servers, api.ServerStatus{
			Name: name, Region: current.Topology.Servers[name].Region, Address: server.Address,
			Up: heard || name == s.name, Voter: slices.Contains(s.host.Voters(), name),
		})
	}
	for _, name := range current.Topology.ServiceNames() {
		view := s.view(current, name)
		if status.Stale {
			view.Voters = nil
		}
		status.Services = append(status.Services, describe(view))
	}
	for _, alert := range current.Credentials.Alerts {
		status.Warnings = append(status.Warnings, alert.Message)
	}
	status.Warnings = append(status.Warnings, channelTroubles(current)...)
	return status
}

func (s *server) runbooks(context.Context, api.Request[api.Empty]) (books []api.RunbookInfo, _ error) {
	current := s.state.Get()
	for _, name := range current.Topology.RunbookNames() {
		info := api.RunbookInfo{Name: name, Versions: current.Runbooks[name]}
		if book, builtin := runbooks.Builtin(string(name)); builtin {
			info.Versions = []model.RunbookVersion{{Runbook: book}}
		}
		info.UsedBy = append([]model.ServiceName{}, slices.DeleteFunc(current.Topology.ServiceNames(), func(service model.ServiceName) bool {
			spec := current.Topology.Services[service]
			return spec.FailoverRunbook() != name && spec.SwitchoverRunbook() != name
		})...)
		books = append(books, info)
	}
	return books, nil
}

func (s *server) evidence(_ context.Context, r api.Request[api.Empty]) (model.Evidence, error) {
	current, query, now := s.state.Get(), r.HTTP.URL.Query(), s.clock.now()
	names, err := selectedServices(current, r)
	if err != nil {
		return model.Evidence{}, err
	}
	to, toErr := time.Parse(time.RFC3339, cmp.Or(query.Get("to"), now.Format(time.RFC3339Nano)))
	from, fromErr := time.Parse(time.RFC3339, cmp.Or(query.Get("from"), to.AddDate(0, 0, -30).Format(time.RFC3339Nano)))
	if toErr != nil || fromErr != nil || !from.Before(to) {
		return model.Evidence{}, model.Errorf(model.CodeInvalid, "the period is from %.40q to %.40q; expected two times in RFC 3339, the earlier first", query.Get("from"), query.Get("to"))
	}
	return evidence.Build(current, names, from.UTC(), to.UTC(), now.UTC()), nil
}

// selectedServices are the one that a request's query names, or all.
func selectedServices(current *state.State, r api.Request[api.Empty]) ([]model.ServiceName, error) {
	name, all := model.ServiceName(r.HTTP.URL.Query().Get("service")), current.Topology.ServiceNames()
	if name == "" {
		return all, nil
	} else if !slices.Contains(all, name) {
		return nil, noSuchService(current, name)
	}
	return []model.ServiceName{name}, nil
}

func (s *server) snapshot(context.Context, api.Request[api.Empty]) (json.RawMessage, error) {
	return s.state.Get().Encode()
}

// serviceFilter reads the optional name that selects runs or events. A service
// that has been removed still has a history.
func serviceFilter(current *state.State, r api.Request[api.Empty]) (model.ServiceName, error) {
	name := model.ServiceName(r.HTTP.URL.Query().Get("service"))
	if _, known := current.Services[name]; name != "" && !known {
		return "", noSuchService(current, name)
	}
	return name, nil
}

func noSuchService(current *state.State, name model.ServiceName) error {
	return model.Errorf(model.CodeNotFound, "there is no service %q; the services are: %s", name, state.List(current.Topology.ServiceNames()))
}

func (s *server) runs(_ context.Context, r api.Request[api.Empty]) ([]model.Run, error) {
	current := s.state.Get()
	service, err := serviceFilter(current, r)
	runs := []model.Run{}
	for _, run := range slices.Backward(current.Runs) {
		if service == "" || run.Service == service {
			runs = append(runs, run.Describe(s.clock.now()))
		}
	}
	return runs, err
}

func runID[In any](r api.Request[In]) (model.RunID, error) {
	id, err := strconv.ParseUint(r.HTTP.PathValue("id"), 10, 64)
	if err != nil {
		return 0, model.Errorf(model.CodeInvalid, "%q is not the number of a run", r.HTTP.PathValue("id"))
	}
	return model.RunID(id), nil
}

func (s *server) run(_ context.Context, r api.Request[api.Empty]) (model.Run, error) {
	id, err := runID(r)
	if err != nil {
		return model.Run{}, err
	}
	current, now := s.state.Get(), s.clock.now()
	run, ok := current.Run(id)
	if !ok {
		return model.Run{}, model.Errorf(model.CodeNotFound, "there is no run %d", id)
	}
	described := run.Describe(now)
	described.Recovery = evidence.Recovery(current, described, now)
	return described, nil
}

// events holds a request that waits on the server that it came to, which sees
// each event a moment after the leader.
func (s *server) events(ctx context.Context, r api.Request[api.Empty]) ([]model.Event, error) {
	if r.HTTP.URL.Query().Get("wait") != "true" {
		return preferLeader(s, s.selectEvents)(ctx, r)
	}
	if !s.current() {
		return nil, model.Errorf(model.CodeUnavailable, "%s has no current state from a leader", s.name)
	}
	ctx, cancel := context.WithTimeout(ctx, api.EventsWait)
	defer cancel()
	for {
		_, changed := s.watchAll()
		events, err := s.selectEvents(ctx, r)
		if err != nil || len(events) > 0 {
			return events, err
		}
		select {
		case <-ctx.Done():
			return events, nil
		case <-changed:
		}
	}
}

func (s *server) selectEvents(_ context.Context, r api.Request[api.Empty]) ([]model.Event, error) {
	current, query := s.state.Get(), r.HTTP.URL.Query()
	service, err := serviceFilter(current, r)
	if err != nil {
		return nil, err
	}
	after, afterErr := strconv.ParseUint(cmp.Or(query.Get("after"), "0"), 10, 64)
	limit, limitErr := strconv.ParseUint(cmp.Or(query.Get("limit"), "0"), 10, 31)
	if afterErr != nil || limitErr != nil {
		return nil, model.Errorf(model.CodeInvalid, "after and limit must be whole numbers, not %q and %q", query.Get("after"), query.Get("limit"))
	}
	search, err := evidence.NewSearch(query.Get("search"))
	if err != nil {
		return nil, err
	}
	// The older events have holes, which a reader who goes on from a number could not tell from the start.
	events, kept := []model.Event{}, slices.Values(current.Events)
	if after == 0 {
		kept = current.AllEvents()
	}
	for event := range kept {
		if event.Seq > after && (service == "" || event.Service == service) && search.Finds(*event) {
			events = append(events, *event)
		}
	}
	if limit > 0 {
		events = events[max(0, len(events)-int(limit)):]
	}
	return events, nil
}
