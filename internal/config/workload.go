package config

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
)

// Workload is what a native capacity driver scales in one region. Exactly one
// of Group, Service, Deployment and StatefulSet is set.
type Workload struct {
	// Group is an EC2 Auto Scaling group.
	Group string `json:"group,omitempty"`
	// Cluster and Service are of ECS.
	Cluster string `json:"cluster,omitempty"`
	Service string `json:"service,omitempty"`

	Deployment  string `json:"deployment,omitempty"`
	StatefulSet string `json:"statefulset,omitempty"`
	// Namespace is by default that of the context, or of the server's own pod.
	Namespace string `json:"namespace,omitempty"`
	// Kubeconfig is a file on each server, absolute or relative to its directory.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`
}

// OnAWS reports whether the workload is reached through its region's [AWS].
func (w Workload) OnAWS() bool { return w.Group != "" || w.Service != "" }

// InCluster reports whether only a server in the workload's own Kubernetes cluster can reach it.
func (w Workload) InCluster() bool { return !w.OnAWS() && w.Kubeconfig == "" }

// WorkloadID names a workload among those of a service. It is stored, so its wording is for good.
type WorkloadID string

// In names the workload of a region.
func (w Workload) In(region RegionName) WorkloadID {
	var name string
	switch {
	case w.Group != "":
		name = "group " + w.Group
	case w.Service != "":
		name = "ECS service " + path.Join(w.Cluster, w.Service)
	case w.Deployment != "":
		name = "deployment " + path.Join(w.Namespace, w.Deployment)
	default:
		name = "statefulset " + path.Join(w.Namespace, w.StatefulSet)
	}
	if w.Context != "" {
		name += " of " + w.Context
	}
	return WorkloadID(fmt.Sprintf("%s in %s", name, region))
}

// FindWorkload returns the capacity and the region of one of the service's workloads.
func (s Service) FindWorkload(id WorkloadID) (Capacity, RegionName, bool) {
	for _, spec := range s.Capacity {
		for region, workload := range spec.Workloads {
			if workload.In(region) == id {
				return spec, region, true
			}
		}
	}
	return Capacity{}, "", false
}

var (
	// A colon is not allowed by AWS, and the wildcards would widen an IAM policy.
	scalingGroupPattern = newPattern(`^[^:*?\x00-\x20\x7f][^:*?\x00-\x1f\x7f]{0,254}$`)
	ecsNamePattern      = newPattern(`^[\w-]{1,255}$`)
	kubeNamePattern     = newPattern(`^[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?$`)
	kubeContextPattern  = newPattern(`^[[:graph:]]{1,255}$`)
)

// workloads reads the keys that say what is scaled in each of a service's regions.
func (d *decoder) workloads(o object, driver CapacityDriver, s Service) (all map[RegionName]Workload) {
	problems := len(o.report.problems)
	regions := slices.DeleteFunc(s.Regions(), func(region RegionName) bool { return region == "" })
	named := func(f field, want pattern, what string) map[RegionName]string {
		return d.inEveryRegion(f, regions, func(f field) string { return f.matching(want, "the name of "+what) })
	}
	var group, cluster, service, deployment, statefulSet, namespace, kubeconfig, context map[RegionName]string
	switch driver {
	case DriverASG:
		group = named(o.required("group"), scalingGroupPattern, "an Auto Scaling group")
	case DriverECS:
		cluster, service = named(o.required("cluster"), ecsNamePattern, "an ECS cluster"), named(o.required("service"), ecsNamePattern, "an ECS service")
	default:
		first, second := o.either("deployment", "statefulset")
		deployment, statefulSet = named(first, kubeNamePattern, "a Deployment"), named(second, kubeNamePattern, "a StatefulSet")
		namespace, context = named(o.optional("namespace"), kubeNamePattern, "a namespace"), named(o.optional("context"), kubeContextPattern, "a context")
		kubeconfig = d.inEveryRegion(o.optional("kubeconfig"), regions, field.file)
		if !o.optional("kubeconfig").present() && !o.excuses("kubeconfig") {
			o.refuse("a server that has no kubeconfig", "context")
		}
	}
	sound := len(o.report.problems) == problems && len(o.excused) == 0
	for _, r := range regions {
		workload := Workload{group[r], cluster[r], service[r], deployment[r], statefulSet[r], namespace[r], kubeconfig[r], context[r]}
		if put(&all, r, workload); sound {
			d.checkWorkload(o.field, workload, r)
		}
	}
	return all
}

// inEveryRegion reads one value for all the regions, or a mapping with one for each.
func (d *decoder) inEveryRegion(f field, regions []RegionName, value func(field) string) (values map[RegionName]string) {
	if !f.present() || f.node.kind != mapping {
		same := value(f)
		for _, region := range regions {
			put(&values, region, same)
		}
		return values
	}
	problems := len(f.report.problems)
	values = perRegion(d, f, value)
	missing := slices.DeleteFunc(slices.Clone(regions), func(region RegionName) bool { return values[region] != "" })
	if len(missing) > 0 && len(f.report.problems) == problems {
		f.errorf("has nothing for %s; expected one value, or one for every region of the service", choices(missing))
	}
	return values
}

// checkWorkload refuses a workload that nothing could reach, or that has two masters:
// scaling it down for one would take it from the other.
func (d *decoder) checkWorkload(f field, w Workload, region RegionName) {
	at := w.Kubeconfig
	switch access := d.topology.Regions[region].AWS; {
	case w.OnAWS():
		if d.requireAWS(f, region); access.Region != "" {
			at = fmt.Sprint(access)
		}
	case w.InCluster() && !slices.ContainsFunc(slices.Collect(maps.Values(d.topology.Servers)), func(s Server) bool { return s.Region == region || s.Region == "" }):
		f.errorf("has no kubeconfig, and %s has no server to call its cluster from inside; expected one of the two", region)
	}
	for _, key := range []string{fmt.Sprint(cmp.Or(at, string(region)), " ", w.In("")), string(w.In(region))} {
		if first, taken := d.scaled[key]; taken {
			f.errorf("scales the %s, which is also %s; expected a workload of its own for each region and each entry", w.In(region), first)
			return
		}
		put(&d.scaled, key, fmt.Sprintf("that of %s in %s", f.path, region))
	}
}
