package config

import (
	"cmp"
	"slices"
	"time"
)

// FencerDriver says how a fencer acts.
type FencerDriver string

// The drivers of fencers.
const (
	FencerEC2           FencerDriver = "ec2"
	FencerSecurityGroup FencerDriver = "security-group"
	FencerCommand       FencerDriver = "command"
	FencerWebhook       FencerDriver = "webhook"
)

// Fencer keeps a primary from taking writes by some means outside failoverd.
type Fencer struct {
	Driver FencerDriver `json:"driver"`
	// Resources has the instance or the group of each of [Service.Places].
	Resources map[string]string `json:"resources,omitempty"`
	// ConnectionLifetime is the operator's word that no connection through a group lasts longer.
	ConnectionLifetime Duration `json:"connection_lifetime_seconds,omitempty"`

	Run       string   `json:"run,omitempty"`
	Args      []string `json:"args,omitempty"`
	URL       string   `json:"url,omitempty"`
	TokenFile string   `json:"token_file,omitempty"`
	TokenEnv  string   `json:"token_env,omitempty"`
	// Timeout bounds one attempt, besides the wait for connections to end.
	Timeout Duration `json:"timeout_seconds"`
}

// proves reports whether the fencer's confirmation shows that writes have ended.
// An emptied security group leaves open connections as they are.
func (f Fencer) proves() bool { return f.Driver != FencerSecurityGroup || f.ConnectionLifetime > 0 }

// CallsAWS reports whether the fencer needs the API of the region that is left.
func (f Fencer) CallsAWS() bool { return f.Driver == FencerEC2 || f.Driver == FencerSecurityGroup }

// HasProvingFencer reports whether the fencers alone can show that writes have ended.
func (s Service) HasProvingFencer() bool { return slices.ContainsFunc(s.Fencers, Fencer.proves) }

// Places gives the region of each place where the primary can be: a node or, with no agents, a region.
func (s Service) Places() map[string]RegionName {
	places := map[string]RegionName{}
	for name, node := range s.Nodes() {
		places[string(name)] = node.Region
	}
	if s.Database == nil {
		for _, region := range s.Regions() {
			places[string(region)] = region
		}
	}
	return places
}

const maxFencers = 8

var (
	instancePattern = newPattern(`^i-[0-9a-f]{8,17}$`)
	groupPattern    = newPattern(`^sg-[0-9a-f]{8,17}$`)
)

func (f field) securityGroup() string {
	return f.matching(groupPattern, "the id of a security group, such as sg-0123456789abcdef0")
}

func (d *decoder) fencers(f field, s Service) []Fencer {
	if n := len(each(f, func(item field) field { return item })); n > maxFencers {
		f.errorf("has %d fencers; expected at most %d", n, maxFencers)
	} else if n > 0 {
		return each(f, func(item field) Fencer { return d.fencer(item, s) })
	}
	return nil
}

func (d *decoder) fencer(f field, s Service) Fencer {
	o := f.shaped(fencerShape)
	fencer := Fencer{Timeout: o.optional("timeout").duration(2*time.Minute, time.Second, 10*time.Minute)}
	driver := o.required("driver")
	if driver.present() {
		fencer.Driver = oneOf(driver, FencerEC2, FencerSecurityGroup, FencerCommand, FencerWebhook)
	}
	switch fencer.Driver {
	case "":
		return fencer
	case FencerEC2:
		if s.Managed != nil {
			driver.expected("security-group, command or webhook, since stopping an EC2 instance does not stop a managed database")
			return fencer
		}
		fencer.Resources = d.resources(o.required("instances"), s, func(f field) string {
			return f.matching(instancePattern, "the id of an instance, such as i-0123456789abcdef0")
		})
	case FencerSecurityGroup:
		fencer.Resources = d.resources(o.required("groups"), s, field.securityGroup)
		fencer.ConnectionLifetime = o.optional("connection_lifetime").duration(0, time.Second, 10*time.Minute)
	case FencerCommand:
		fencer.Run, fencer.Args = o.required("run").hook(), decodeArgs(o.optional("args"))
	case FencerWebhook:
		fencer.URL = o.required("url").url()
		fencer.TokenFile, fencer.TokenEnv = decodeSecret(o, "token")
	}
	o.refuse("the "+string(fencer.Driver)+" driver", fencerShape.unusedBy(string(fencer.Driver))...)
	return fencer
}

// resources reads one instance or group for each place, so that wherever the primary is, it alone is fenced.
func (d *decoder) resources(f field, s Service, id func(field) string) (resources map[string]string) {
	places, taken, problems := s.Places(), claims{}, len(f.report.problems)
	var names []string
	for name := range places {
		names = append(names, name)
	}
	slices.Sort(names)
	kind := map[bool]string{true: "regions", false: "nodes"}[s.Database == nil]
	for _, p := range f.pairs() {
		place, resource := among(p.key, kind, names), id(p.value)
		d.requireAWS(p.value, places[place])
		taken.take(resource, p.value, "one of its own, since fencing the old primary must not fence the new")
		put(&resources, place, resource)
	}
	missing := slices.DeleteFunc(names, func(name string) bool { return resources[name] != "" })
	if f.present() && len(missing) > 0 && len(f.report.problems) == problems {
		f.errorf("has nothing for %s; expected an id for each of the service's %s", choices(missing), kind)
	}
	return resources
}

// checkDrillCanReturn refuses a drill that would leave a service where only a person can mend it.
func checkDrillCanReturn(kind field, drill Drill, s Service) {
	switch moves := drill.Fault != nil && drill.Fault.Kind != FaultKillLeader; {
	case drill.Kind.OnScratch() || drill.Kind == "":
	case s.Managed != nil && s.Managed.Driver == DriverRDS:
		kind.expected("rehearsal, since the promotion of an RDS replica cannot be undone")
	case s.Managed != nil && moves:
		kind.expected("rehearsal or switchover, since only a person can undo the fence of a managed database")
	case moves && slices.ContainsFunc(s.Fencers, Fencer.CallsAWS):
		kind.expected("rehearsal or switchover, since only a person can undo what the fencers of %s do in EC2", cmp.Or(drill.Service, "the service"))
	}
}
