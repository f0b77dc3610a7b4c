package readiness

import (
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// checkProxies only warns, since no failover depends on a proxy.
func (s subject) checkProxies() summary.Finding {
	var running, absent []model.MemberName
	for _, proxy := range s.Proxies {
		if slices.ContainsFunc(proxy.Copies, func(c summary.CopyStatus) bool { return !c.Leaving }) {
			running = append(running, proxy.Name)
		} else {
			absent = append(absent, proxy.Name)
		}
	}
	switch {
	case len(absent) > 0:
		return warning("start failoverd proxy where it can reach the servers, or remove the proxy from the topology",
			"these proxies have no copy that is known to take clients: %s", state.List(absent))
	case len(running) > 0:
		return ok("each proxy has a copy that runs: %s", state.List(running))
	}
	return summary.Finding{}
}
