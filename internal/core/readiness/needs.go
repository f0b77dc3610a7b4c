package readiness

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/runbooks"
)

// Need is something outside failoverd that a service's failover uses.
type Need struct {
	// User names the part of the topology that needs it.
	User                  string
	Hook                  string
	SecretFile, SecretEnv string
	URL                   string
	// AWS is how it is reached, if through an API of AWS.
	AWS model.AWS
	// Regional is set for a URL that only a move to its own region uses, and Dark if nothing runs there until then.
	Regional, Dark bool
	// Optional is set if a failover can do without it.
	Optional bool
}

// Needs lists what any server must have to fail a service over, also by another runbook if one is named.
func Needs(view policy.View, also model.RunbookName) (needs []Need) {
	for i, spec := range view.Spec.Capacity {
		needs = append(needs, Need{
			User: fmt.Sprintf("capacity[%d]", i), Hook: spec.Run, SecretFile: spec.TokenFile, SecretEnv: spec.TokenEnv, URL: spec.URL,
		})
		if target, _ := view.FailoverTarget(); spec.Workloads[target.Region].OnAWS() {
			needs[len(needs)-1].AWS = view.Cluster.Topology.Regions[target.Region].AWS
		}
	}
	topology := view.Cluster.Topology
	for _, name := range slices.Compact([]model.RunbookName{view.Spec.FailoverRunbook(), cmp.Or(also, view.Spec.FailoverRunbook())}) {
		book, _ := topology.Runbook(name)
		for _, step := range book.Actions() {
			with := step.With
			need := Need{
				User: fmt.Sprintf("the step %s of %s", step.ID, name), Hook: with.Run, SecretFile: with.TokenFile,
				SecretEnv: with.TokenEnv, URL: with.URL,
				Optional: step.OnFailure == runbooks.Continue,
			}
			needs = append(needs, need)
			for _, region := range slices.Sorted(maps.Keys(with.URLs)) {
				if region != string(view.Here().Region) {
					needs = append(needs, Need{
						User: need.User, URL: with.URLs[region], Optional: need.Optional,
						Regional: true, Dark: view.Spec.Strategy.ScalesFromZero(),
					})
				}
			}
		}
	}
	for _, name := range topology.ChannelNames() {
		channel := topology.Notifications[name]
		needs = append(needs, Need{
			User: "the channel " + string(name), Hook: channel.Run, SecretFile: channel.SecretFile, SecretEnv: channel.SecretEnv,
			URL: channel.URL, AWS: channel.AWS, Optional: true,
		})
	}
	return needs
}

// Access says whether the members that would be left have their hooks, secrets and repositories.
func Access(view policy.View, target model.Placement, facts Facts) summary.Finding {
	var left, unusable, missing, unreachable, atHome []string
	for _, name := range slices.Sorted(maps.Keys(facts.Members)) {
		server, isServer := view.Cluster.Topology.Servers[name]
		member := facts.Members[name]
		said := func(all []string, problems []string) []string {
			for _, problem := range problems {
				all = append(all, fmt.Sprintf("on %s, %s", name, problem))
			}
			return all
		}
		switch {
		case member.Err != nil || (!isServer && name != target.Node):
		case isServer && server.Region == view.Here().Region:
			atHome = said(said(atHome, member.Missing), member.Unusable)
		default:
			unusable = said(unusable, member.Unusable)
			left, missing, unreachable = append(left, string(name)), said(missing, member.Missing), said(unreachable, member.Unreachable)
		}
	}
	const fix = "put hooks and secrets on every server, since any may lead"
	switch {
	case len(missing) > 0:
		return failure(fix, "%s", strings.Join(missing, "; "))
	case len(unreachable) > 0:
		return failure("let every server reach it", "%s", strings.Join(unreachable, "; "))
	case len(unusable) > 0:
		return failure("mend that; drctl iam-policy prints what AWS must allow", "%s", strings.Join(unusable, "; "))
	case len(atHome) > 0:
		return warning(fix, "%s", strings.Join(atHome, "; "))
	}
	return ok("%s have every hook, secret and endpoint that they need", state.List(left))
}

// checkIndependence looks for anything that a failover would ask of the region that it leaves.
func (s subject) checkIndependence() summary.Finding {
	here, hosts := s.Here().Region, s.hostsOnlyIn(s.Here().Region)
	finding := ok("nothing that a failover uses is known to be in %s", here)
	for _, need := range Needs(s.View, "") {
		called := ""
		if address, err := url.Parse(need.URL); err == nil && hosts[model.Host(address.Hostname())] {
			called = address.Hostname()
		} else if region := need.AWS.Region; region != "" && region == s.Cluster.Topology.Regions[here].AWS.Region {
			called = "AWS's " + region
		}
		if called == "" || need.Regional {
			continue
		}
		const fix, text = "move it out of that region, or give a URL for each region", "%s calls %s, which is in %s"
		if finding = warning(fix, text, need.User, called, here); !need.Optional {
			return failure(fix, text, need.User, called, here)
		}
	}
	book, _ := s.Cluster.Topology.Runbook(s.Spec.FailoverRunbook())
	for _, step := range book.Steps {
		if step.Kind == runbooks.SQL && !book.Follows(step, runbooks.Promote) && step.OnFailure != runbooks.Continue {
			return failure("have it come after promote, or give it on_failure: continue", "the step %s of %s runs SQL on the old primary",
				step.ID, book.Name)
		}
	}
	for _, other := range s.Needed {
		if _, refusal := other.FailoverTarget(); other.Here().Region == here && refusal != nil {
			return failure("see: drctl readiness "+string(other.Name), "it needs %s, which could not leave %s: %s",
				other.Name, here, refusal.Reason)
		}
	}
	return finding
}

// hostsOnlyIn lists the hosts that the topology places in a region and in no other.
func (s subject) hostsOnlyIn(region model.RegionName) map[model.Host]bool {
	hosts := map[model.Host]bool{}
	place := func(host model.Host, in model.RegionName) {
		only, seen := hosts[host]
		hosts[host] = in == region && (only || !seen) && host != ""
	}
	for _, server := range s.Cluster.Topology.Servers {
		place(server.Address.Host(), server.Region)
	}
	for _, service := range s.Cluster.Topology.Services {
		for _, node := range service.Nodes() {
			place(node.Address.Host(), node.Region)
			place(node.Postgres.Host(), node.Region)
		}
		for _, record := range service.Records {
			for in, host := range record.Targets {
				place(host, in)
			}
		}
		for _, probe := range service.Probes {
			for in, address := range probe.TCP {
				place(address.Host(), in)
			}
			for in, text := range probe.HTTP {
				if address, err := url.Parse(text); err == nil {
					place(model.Host(address.Hostname()), in)
				}
			}
		}
	}
	return hosts
}
