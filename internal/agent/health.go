package agent

import (
	"net/http"
	"sync/atomic"

	"github.com/failoverd/failoverd/internal/agent/node"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/systemd"
)

// health answers on the agent's health address. It reads only what the loops have left in memory.
type health struct {
	dir     nodedir.Dir
	started atomic.Bool
	// node is nil until the agent is admitted, and for one with no database.
	node atomic.Pointer[node.Node]
}

// started says that the agent has read its state, and now waits only for others.
func (p *process) started() {
	p.health.started.Store(true)
	systemd.Ready(p.log)
}

func (h *health) handler() http.Handler {
	mux := http.NewServeMux()
	api.HandleHealth(mux, h.started.Load, h.ready, metrics.NewPage(h.dir.Cluster, h.measure))
	return mux
}

func (h *health) ready() (bool, string) {
	n := h.node.Load()
	if h.dir.Standalone && h.started.Load() {
		return true, "ready"
	} else if n == nil {
		return false, "this agent is not admitted yet"
	}
	// The details stay out, since they name paths and hosts.
	switch report := n.Reporter.Current(); {
	case report.Unfit != "":
		return false, "the node is unfit; see: drctl status"
	case report.Phase == "":
		return false, "this agent has yet to look at its node"
	default:
		ready := report.Phase == model.PhasePrimary || report.Phase == model.PhaseStandby || report.Phase == model.PhaseCold
		return ready, "the node is " + string(report.Phase)
	}
}

func (h *health) measure() metrics.Agent {
	ready, _ := h.ready()
	found := metrics.Agent{Member: metrics.Member{Credentials: h.dir.Credentials, Ready: ready}}
	if n := h.node.Load(); n != nil {
		a, report := n.Assignments.Get(), n.Reporter.Current()
		found.Service, found.Phase, found.Epoch = a.Service, report.Phase, report.Epoch
		if n.Lease.Holds(a) && a.Terms.Leased() {
			found.Lease = new(n.Lease.Remaining())
		}
	}
	return found
}
