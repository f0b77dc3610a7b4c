package config

import (
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
)

const maxFencers = 8

func (f field) securityGroup() string {
	return f.matching("the id of a security group, such as sg-0123456789abcdef0")
}

func (d *decoder) fencers(f field, s model.Service) []model.Fencer {
	if n := len(f.list()); n > maxFencers {
		f.errorf("has %d fencers; expected at most %d", n, maxFencers)
	} else if n > 0 {
		return each(f, func(item field) model.Fencer { return d.fencer(item, s) })
	}
	return nil
}

func (d *decoder) fencer(f field, s model.Service) model.Fencer {
	o := f.object()
	fencer := model.Fencer{Timeout: o.optional("timeout").duration()}
	driver := o.required("driver")
	fencer.Driver = chosen[model.FencerDriver](driver)
	switch fencer.Driver {
	case "":
		return fencer
	case model.FencerEC2:
		if s.Managed != nil {
			driver.expected("security-group, command or webhook, since stopping an EC2 instance does not stop a managed database")
			return fencer
		}
		fencer.Resources = d.resources(o.required("instances"), s, func(f field) string {
			return f.matching("the id of an instance, such as i-0123456789abcdef0")
		})
	case model.FencerSecurityGroup:
		fencer.Resources = d.resources(o.required("groups"), s, field.securityGroup)
		fencer.ConnectionLifetime = o.optional("connection_lifetime").duration()
	case model.FencerCommand:
		fencer.Run, fencer.Args = o.required("run").hook(), decodeArgs(o.optional("args"))
	case model.FencerWebhook:
		fencer.URL = o.required("url").url()
		fencer.TokenFile, fencer.TokenEnv = decodeSecret(o, "token")
	}
	o.refuseUnused("the "+string(fencer.Driver)+" driver", string(fencer.Driver))
	return fencer
}

// resources reads one instance or group for each place, so that wherever the primary is, it alone is fenced.
func (d *decoder) resources(f field, s model.Service, id func(field) string) (resources map[string]string) {
	places, taken, problems := s.Places(), claims{}, len(f.report.Problems)
	names := slices.Sorted(maps.Keys(places))
	kind := map[bool]string{true: "regions", false: "nodes"}[s.Database == nil]
	for _, p := range f.pairs() {
		place, resource := among(p.key, kind, names), id(p.value)
		d.requireAWS(p.value, places[place])
		taken.take(resource, p.value, "one of its own, since fencing the old primary must not fence the new")
		put(&resources, place, resource)
	}
	missing := slices.DeleteFunc(names, func(name string) bool { return resources[name] != "" })
	if f.present() && len(missing) > 0 && len(f.report.Problems) == problems {
		f.errorf("has nothing for %s; expected an id for each of the service's %s", shape.Choices(missing), kind)
	}
	return resources
}
