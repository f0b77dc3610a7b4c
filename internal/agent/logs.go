package agent

import (
	"context"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/logs"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// underway is what the servers last said of the service's run. Only the log uses it.
type underway struct {
	mu    sync.Mutex
	last  api.Underway
	heard time.Time
}

// hear passes over a server that lags, while another speaks.
func (u *underway) hear(next api.Underway) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if next.Index >= u.last.Index || time.Since(u.heard) > api.Freshness {
		u.last, u.heard = next, time.Now()
	}
}

func (u *underway) get() api.Underway {
	u.mu.Lock()
	defer u.mu.Unlock()
	if time.Since(u.heard) > api.Freshness {
		return api.Underway{}
	}
	return u.last
}

// scope is the node's service, unless a line is about a job for another.
func (n *node) scope(named model.ServiceName) logs.Scope {
	a := n.assignments.Get()
	if named != "" && named != a.Service {
		return logs.Scope{}
	}
	return logs.Scope{Service: a.Service, Epoch: a.Epoch, Underway: n.underway.get()}
}

// rotateLog bounds PostgreSQL's log.
func (n *node) rotateLog(ctx context.Context) {
	rotation := logs.Rotation{File: (&database{dir: n.dir}).logFile(), Limit: 32 << 20, Keep: 4}
	for pause := time.Second; watch.Sleep(ctx, pause, nil); {
		pause = time.Second
		if err := rotation.Rotate(); err != nil {
			n.log.Warn("cannot keep the older part of PostgreSQL's log", "error", err)
			pause = time.Minute
		}
	}
}
