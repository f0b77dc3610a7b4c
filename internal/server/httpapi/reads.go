package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/evidence"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/platform/logs"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/store"
	"github.com/failoverd/failoverd/runbooks"
)

func (a *API) listRunbooks(context.Context, api.Request[api.Empty]) (books []api.RunbookInfo, _ error) {
	current := a.Store.Get()
	for _, name := range current.Topology.RunbookNames() {
		info := api.RunbookInfo{Name: name, Versions: current.Runbooks[name]}
		if book, builtin := runbooks.Builtin(string(name)); builtin {
			info.Versions = []model.RunbookVersion{{Runbook: book}}
		}
		users := slices.DeleteFunc(current.Topology.ServiceNames(), func(service model.ServiceName) bool {
			spec := current.Topology.Services[service]
			return spec.FailoverRunbook() != name && spec.SwitchoverRunbook() != name
		})
		info.UsedBy = append([]model.ServiceName{}, users...)
		books = append(books, info)
	}
	return books, nil
}

func (a *API) evidence(_ context.Context, r api.Request[api.Empty]) (summary.Evidence, error) {
	current, query, now := a.Store.Get(), r.HTTP.URL.Query(), a.Store.Clock.Now()
	names, err := selectedServices(current, r)
	if err != nil {
		return summary.Evidence{}, err
	}
	to, toErr := time.Parse(time.RFC3339, cmp.Or(query.Get("to"), now.Format(time.RFC3339Nano)))
	from, fromErr := time.Parse(time.RFC3339, cmp.Or(query.Get("from"), to.AddDate(0, 0, -30).Format(time.RFC3339Nano)))
	if toErr != nil || fromErr != nil || !from.Before(to) {
		return summary.Evidence{}, model.Errorf(model.CodeInvalid,
			"the period is from %.40q to %.40q; expected two times in RFC 3339, the earlier first", query.Get("from"), query.Get("to"))
	}
	return evidence.Build(current, names, from.UTC(), to.UTC(), now.UTC()), nil
}

// selectedServices are the one that a request's query names, or all.
func selectedServices(current *state.State, r api.Request[api.Empty]) ([]model.ServiceName, error) {
	name, all := model.ServiceName(r.HTTP.URL.Query().Get("service")), current.Topology.ServiceNames()
	if name == "" {
		return all, nil
	} else if !slices.Contains(all, name) {
		return nil, store.NoSuchService(current, name)
	}
	return []model.ServiceName{name}, nil
}

func (a *API) snapshot(context.Context, api.Request[api.Empty]) (json.RawMessage, error) {
	return commands.EncodeSnapshot(a.Store.Get())
}

// serviceFilter reads the optional name that selects runs or events. A service
// that has been removed still has a history.
func serviceFilter(current *state.State, r api.Request[api.Empty]) (model.ServiceName, error) {
	name := model.ServiceName(r.HTTP.URL.Query().Get("service"))
	if _, known := current.Services[name]; name != "" && !known {
		return "", store.NoSuchService(current, name)
	}
	return name, nil
}

func (a *API) listRuns(_ context.Context, r api.Request[api.Empty]) ([]summary.Run, error) {
	current := a.Store.Get()
	service, err := serviceFilter(current, r)
	runs := []summary.Run{}
	for _, run := range slices.Backward(current.Runs) {
		if service == "" || run.Service == service {
			runs = append(runs, run.Describe(a.Store.Clock.Now()))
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

func (a *API) run(_ context.Context, r api.Request[api.Empty]) (summary.Run, error) {
	id, err := runID(r)
	if err != nil {
		return summary.Run{}, err
	}
	current, now := a.Store.Get(), a.Store.Clock.Now()
	run, ok := current.Run(id)
	if !ok {
		return summary.Run{}, model.Errorf(model.CodeNotFound, "there is no run %d", id)
	}
	described := run.Describe(now)
	described.Recovery = evidence.Recovery(current, described, now)
	return described, nil
}

func (a *API) listDrills(context.Context, api.Request[api.Empty]) ([]api.DrillStatus, error) {
	current, all := a.Store.Get(), []api.DrillStatus{}
	for _, name := range current.Topology.DrillNames() {
		spec := current.Topology.Drills[name]
		status := api.DrillStatus{Name: name, Service: spec.Service, Depth: spec.Kind, Next: spec.Schedule.Next(current.Drilled[name])}
		if run, active := current.ActiveDrill(); active && run.Drill.Name == name {
			status.Running = run.ID
		}
		for _, record := range current.Service(spec.Service).History.Records {
			if record.Drill != nil && record.Drill.Name == name {
				status.Last = &record
			}
		}
		all = append(all, status)
	}
	return all, nil
}

func (a *API) topologyFile(context.Context, api.Request[api.Empty]) (api.TopologyFile, error) {
	current := a.Store.Get()
	if len(current.TopologyFile) == 0 {
		return api.TopologyFile{}, model.Errorf(model.CodeNotFound, "the cluster has no topology file yet; see: drctl apply -f FILE")
	}
	return api.TopologyFile{Version: current.TopologyVersion, File: current.TopologyFile}, nil
}

func (a *API) memberLogs(ctx context.Context, r api.Request[api.Empty]) (summary.Logs, error) {
	name := model.MemberName(r.HTTP.PathValue("member"))
	if name == a.Store.Self {
		return logs.Read(a.Dir.StateDir()), nil
	} else if _, known := a.Store.Get().Topology.AgentAddress(name); !known {
		return summary.Logs{}, model.Errorf(model.CodeNotFound, "%.64q is neither %s nor an agent", name, a.Store.Self)
	}
	found, err := peers.AskAgent[summary.Logs](ctx, a.Peers, name, api.RouteNodeLogs, api.Empty{}, 3*time.Second)
	return found, final(err)
}
