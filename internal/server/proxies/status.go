package proxies

import (
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Status describes every proxy of the topology, in order of name.
func (r *Registry) Status(current *state.State) []summary.ProxyStatus {
	return r.describe(current, slices.Sorted(maps.Keys(current.Topology.Proxies)))
}

// StatusOf describes the proxies of one service.
func (r *Registry) StatusOf(current *state.State, service model.ServiceName) []summary.ProxyStatus {
	return r.describe(current, current.Topology.ProxiesOf(service))
}

func (r *Registry) describe(current *state.State, names []model.MemberName) (all []summary.ProxyStatus) {
	for _, name := range names {
		spec := current.Topology.Proxies[name]
		status := summary.ProxyStatus{Name: name, Region: spec.Region, Listen: spec.Listen, Copies: []summary.CopyStatus{}}
		for _, c := range r.live(name) {
			loads := map[model.ServiceName]summary.CopyLoad{}
			for service, load := range c.Services {
				loads[service] = summary.CopyLoad(load)
			}
			status.Copies = append(status.Copies, summary.CopyStatus{
				ID: c.Copy.ID, Host: c.Copy.Host, Version: c.Version, Leaving: c.Leaving, Services: loads, Troubles: c.Troubles,
			})
		}
		all = append(all, status)
	}
	return all
}

// Warnings say what is wrong with a service's proxies. Copies that have the same trouble share a line.
func (r *Registry) Warnings(current *state.State, service model.ServiceName) (warnings []string) {
	for _, name := range current.Topology.ProxiesOf(service) {
		copies, hosts := r.live(name), map[string][]string{}
		if !slices.ContainsFunc(copies, func(c running) bool { return !c.Leaving }) {
			warnings = append(warnings, fmt.Sprintf("no copy of the proxy %s is known to take clients", name))
		}
		for _, c := range copies {
			for _, trouble := range c.Troubles {
				hosts[trouble] = append(hosts[trouble], c.Copy.Host)
			}
			// A report that crossed the news of an epoch shows nothing wrong.
			if since, behind := c.behind[service]; behind && c.at.Sub(since) >= api.ProxyWait {
				trouble := fmt.Sprintf("it follows epoch %d, and %s is in epoch %d",
					c.Services[service].Epoch, service, current.Service(service).Epoch)
				hosts[trouble] = append(hosts[trouble], c.Copy.Host)
			}
		}
		for _, trouble := range slices.Sorted(maps.Keys(hosts))[:min(len(hosts), maxTroubles)] {
			warnings = append(warnings, fmt.Sprintf("the proxy %s on %s: %s", name, someOf(hosts[trouble]), trouble))
		}
	}
	return warnings
}
