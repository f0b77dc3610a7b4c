package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
)

func (d *decoder) capacity(f field, s model.Service) model.Capacity {
	o := f.object()
	c := model.Capacity{Timeout: o.optional("timeout").duration(), Headroom: o.optional("headroom").hook()}
	c.Driver = chosen[model.CapacityDriver](o.required("driver"))
	switch c.Driver {
	case "":
		return c
	case model.DriverCommand:
		c.Run = o.required("run").hook()
	case model.DriverWebhook:
		c.URL = o.required("url").url()
		c.TokenFile, c.TokenEnv = decodeSecret(o, "token")
	case model.DriverASG, model.DriverECS, model.DriverKubernetes:
		c.Workloads = d.workloads(o, c.Driver, s)
		c.Ready, c.LowersHome = o.optional("ready").percentage(), o.optional("standby").present()
	}
	o.refuseUnused("the "+string(c.Driver)+" driver", string(c.Driver))
	decodeCounts(&c, o)
	return c
}

func decodeCounts(c *model.Capacity, o object) {
	problems, active, least := len(o.report.Problems), o.required("active"), o.optional("at_least")
	c.Standby, c.LikeHome = o.optional("standby").count(), active.present() && active.node.Text == "home"
	limit, hooked := "active", c.Driver == model.DriverCommand || c.Driver == model.DriverWebhook
	switch {
	case hooked && c.LikeHome:
		active.expected("a whole number, since the %s driver cannot say what a region runs", c.Driver)
	case hooked:
		c.Active = active.count()
	case c.LikeHome && least.present():
		limit, c.Active = "at_least", least.count()
	case c.LikeHome:
		c.Active = max(1, c.Standby)
	default:
		o.refuse("an active that is a number", "at_least")
		c.Active = active.countOr("home, or ")
	}
	if c.Standby > c.Active && len(o.report.Problems) == problems && active.present() {
		o.optional("standby").expected("no more than %s, which is %d", limit, c.Active)
	}
}

var kubeContextPattern = shape.NewPattern(`^[[:graph:]]{1,255}$`)

// workloads reads the keys that say what is scaled in each of a service's regions.
func (d *decoder) workloads(o object, driver model.CapacityDriver, s model.Service) (all map[model.RegionName]model.Workload) {
	problems := len(o.report.Problems)
	regions := slices.DeleteFunc(s.Regions(), func(region model.RegionName) bool { return region == "" })
	contextName := func(f field) string { return f.satisfying("the name of a context", kubeContextPattern().MatchString) }
	named := func(f field, what string) map[model.RegionName]string {
		return d.inEveryRegion(f, regions, func(f field) string { return f.matching("the name of " + what) })
	}
	var group, cluster, service, deployment, statefulSet, namespace, kubeconfig, context map[model.RegionName]string
	switch driver {
	case model.DriverASG:
		group = named(o.required("group"), "an Auto Scaling group")
	case model.DriverECS:
		cluster, service = named(o.required("cluster"), "an ECS cluster"), named(o.required("service"), "an ECS service")
	default:
		first, second := o.either("deployment", "statefulset")
		deployment, statefulSet = named(first, "a Deployment"), named(second, "a StatefulSet")
		namespace, context = named(o.optional("namespace"), "a namespace"), d.inEveryRegion(o.optional("context"), regions, contextName)
		kubeconfig = d.inEveryRegion(o.optional("kubeconfig"), regions, field.file)
		if !o.optional("kubeconfig").present() && !o.excuses("kubeconfig") {
			o.refuse("a server that has no kubeconfig", "context")
		}
	}
	sound := len(o.report.Problems) == problems && len(o.excused) == 0
	for _, r := range regions {
		workload := model.Workload{
			Group: group[r], Cluster: cluster[r], Service: service[r],
			Deployment: deployment[r], StatefulSet: statefulSet[r], Namespace: namespace[r], Kubeconfig: kubeconfig[r], Context: context[r],
		}
		if put(&all, r, workload); sound {
			d.checkWorkload(o.field, workload, r)
		}
	}
	return all
}

// inEveryRegion reads one value for all the regions, or a mapping with one for each.
func (d *decoder) inEveryRegion(f field, regions []model.RegionName, value func(field) string) (values map[model.RegionName]string) {
	if !f.present() || f.node.Kind != yamltree.Mapping {
		same := value(f)
		for _, region := range regions {
			put(&values, region, same)
		}
		return values
	}
	problems := len(f.report.Problems)
	values = perRegion(d, f, value)
	missing := slices.DeleteFunc(slices.Clone(regions), func(region model.RegionName) bool { return values[region] != "" })
	if len(missing) > 0 && len(f.report.Problems) == problems {
		f.errorf("has nothing for %s; expected one value, or one for every region of the service", shape.Choices(missing))
	}
	return values
}

// checkWorkload refuses a workload that nothing could reach, or that has two masters:
// scaling it down for one would take it from the other.
func (d *decoder) checkWorkload(f field, w model.Workload, region model.RegionName) {
	at := w.Kubeconfig
	switch access := d.topology.Regions[region].AWS; {
	case w.OnAWS():
		if d.requireAWS(f, region); access.Region != "" {
			at = fmt.Sprint(access)
		}
	case w.InCluster() && !d.anyServer(func(s model.Server) bool { return s.Region == region || s.Region == "" }):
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
