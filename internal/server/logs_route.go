package server

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/logs"
)

func (s *server) memberLogs(ctx context.Context, r api.Request[api.Empty]) (api.Logs, error) {
	name := model.MemberName(r.HTTP.PathValue("member"))
	if name == s.name {
		return logs.Read(s.dir.StateDir()), nil
	} else if _, known := s.state.Get().Topology.AgentAddress(name); !known {
		return api.Logs{}, model.Errorf(model.CodeNotFound, "%.64q is neither %s nor an agent", name, s.name)
	}
	found, err := askAgent[api.Logs](ctx, s, name, api.RouteNodeLogs, api.Empty{}, 3*time.Second)
	return found, final(err)
}
