package agent

import (
	"context"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// assignments holds the newest assignment. One is on disk before anything acts
// on it, so a restart never goes back to terms that the agent has left.
type assignments struct {
	watch.Value[model.Assignment]
	file   string
	saving sync.Mutex
}

func (a *assignments) load() (bool, error) {
	saved, found, err := durable.Load[model.Assignment](a.file, nodedir.AssignmentFormat)
	a.Set(saved)
	return found, err
}

func (a *assignments) save(next model.Assignment) error {
	if err := durable.Save(a.file, nodedir.AssignmentFormat, next); err != nil {
		return err
	}
	a.Set(next)
	return nil
}

// accept takes an assignment unless a newer one has come: a server that lags,
// or that is replaying its log, may offer an old one.
func (n *node) accept(next model.Assignment) error {
	n.assignments.saving.Lock()
	defer n.assignments.saving.Unlock()
	if next.Version <= n.assignments.Get().Version {
		return nil
	}
	if own := n.assignments.Get().Epoch; next.Epoch < own {
		return model.Errorf(model.CodeConflict, "the server has %s in epoch %d, and this node is in %d", next.Service, next.Epoch, own)
	}
	n.grantor.Configure(next.Service, next.Granting)
	defer n.wake()
	return n.assignments.save(next)
}

// follow takes assignments from one server. The agent follows them all, so
// that the loss of one delays nothing.
func (n *node) follow(ctx context.Context, server *api.Peer) {
	defer server.Close()
	n.grantor.Configure(n.assignments.Get().Service, n.assignments.Get().Granting)
	for said := ""; ctx.Err() == nil; {
		route := api.RouteAssignment.Query(url.Values{
			"after":     {strconv.FormatUint(n.assignments.Get().Version, 10)},
			"formation": {string(n.member.Formation)},
		})
		callCtx, cancel := context.WithTimeout(ctx, api.AssignmentWait+2*time.Second)
		next, err := api.Call[*api.Assigned](callCtx, server, route, api.Empty{})
		cancel()
		if err == nil && next != nil && n.awaitLink(ctx) {
			n.underway.hear(next.Underway)
			err = n.accept(next.Assignment)
		}
		if err == nil {
			said = ""
			continue
		}
		if !watch.Sleep(ctx, 250*time.Millisecond, nil) {
			return
		}
		if code := string(model.CodeOf(err)); code != said {
			said = code
			n.log.Warn("cannot take assignments from a server", "error", err)
		}
	}
}
