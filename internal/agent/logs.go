package agent

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/internal/agent/instance"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/logs"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// scope is the node's service, unless a line is about a job for another.
func (p *process) scope(named model.ServiceName) logs.Scope {
	a := p.assignments.Get()
	if named != "" && named != a.Service {
		return logs.Scope{}
	}
	return logs.Scope{Service: a.Service, Epoch: a.Epoch, Underway: p.underway.Get()}
}

// rotateLog bounds PostgreSQL's log.
func (p *process) rotateLog(ctx context.Context) {
	rotation := logs.Rotation{File: instance.LogFile(p.dir), Limit: 32 << 20, Keep: 4}
	for pause := time.Second; watch.Sleep(ctx, pause, nil); {
		pause = time.Second
		if err := rotation.Rotate(); err != nil {
			p.log.Warn("cannot keep the older part of PostgreSQL's log", "error", err)
			pause = time.Minute
		}
	}
}
