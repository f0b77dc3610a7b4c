package agent

import (
	"net/http"
	"sync/atomic"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/systemd"
)

// health answers on the agent's health address. It reads only what the loops have left in memory.
type health struct {
	dir     nodedir.Dir
	started atomic.Bool
	// reporter is nil until the agent is admitted, and for one with no database.
	reporter atomic.Pointer[reporter]
}

// started says that the agent has read its state, and now waits only for others.
func (n *node) started() {
	n.health.started.Store(true)
	systemd.Ready(n.log)
}

func (h *health) handler() http.Handler {
	mux := http.NewServeMux()
	api.HandleHealth(mux, h.started.Load, h.ready, metrics.NewPage(h.dir.Cluster, h.measure))
	return mux
}

func (h *health) ready() (bool, string) {
	r := h.reporter.Load()
	if h.dir.Standalone && h.started.Load() {
		return true, "ready"
	} else if r == nil {
		return false, "this agent is not admitted yet"
	}
	// The details stay out, since they name paths and hosts.
	switch report := r.current(); {
	case report.Unfit != "":
		return false, "the node is unfit; see: drctl status"
	case report.Phase == "":
		return false, "this agent has yet to look at its node"
	default:
		return report.Phase == model.PhasePrimary || report.Phase == model.PhaseStandby || report.Phase == model.PhaseCold, "the node is " + string(report.Phase)
	}
}

func (h *health) measure() metrics.Agent {
	ready, _ := h.ready()
	found := metrics.Agent{Member: metrics.Member{Dir: h.dir, Ready: ready}}
	if r := h.reporter.Load(); r != nil {
		a, report := r.assignments.Get(), r.current()
		found.Service, found.Phase, found.Epoch = a.Service, report.Phase, report.Epoch
		if r.tenure.holds(a) && a.Terms.Leased() {
			found.Lease = new(r.tenure.grant.Get().Deadline.Sub(monotonic.Now()))
		}
	}
	return found
}
