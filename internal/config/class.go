package config

import (
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
)

// A class is defaults for the services that name it. It is laid under a service
// before that is read, so every rule sees the values that will hold.

func (d *decoder) classes(f field) {
	for _, p := range f.pairs() {
		p.key.name()
		put(&d.classFields, p.key.node.Text, p.value.object().field)
	}
}

// withClass returns a service with the defaults of its class, if it names one.
func (d *decoder) withClass(service field) field {
	name := among(service.optional("class"), "classes", slices.Sorted(maps.Keys(d.classFields)))
	class, known := d.classFields[name]
	if !known {
		return service
	}
	put(&d.usedClasses, name, true)
	// A class repeats as an alias does.
	if d.inherited > yamltree.MaxWeight {
		return service
	} else if d.inherited += class.node.Weight(); d.inherited > yamltree.MaxWeight {
		service.errorf("names the class %s, with which the classes add more than %d MiB to the file", name, yamltree.MaxWeight>>20)
	}
	defaults := &yamltree.Node{Kind: yamltree.Mapping}
	for _, e := range class.node.Entries {
		switch {
		case !slices.Contains(class.section().Names(), e.Key):
		case e.Key != "durability":
			defaults.Entries = append(defaults.Entries, e)
		case service.optional("database").present():
			defaults.Entries = append(defaults.Entries,
				yamltree.Entry{Key: "database", Line: e.Line, Value: &yamltree.Node{
					Kind: yamltree.Mapping, Line: e.Line, Entries: []yamltree.Entry{e},
				}})
		}
	}
	service.node = overlay(defaults, service.node)
	return service
}

// overlay fills in what a mapping lacks. Anything else stands as it is.
func overlay(under, over *yamltree.Node) *yamltree.Node {
	if over.Kind == yamltree.Null {
		return under
	} else if under.Kind != yamltree.Mapping || over.Kind != yamltree.Mapping {
		return over
	}
	merged := *over
	merged.Entries = slices.Clone(over.Entries)
	for _, e := range under.Entries {
		if at := slices.IndexFunc(merged.Entries, func(own yamltree.Entry) bool { return own.Key == e.Key }); at >= 0 {
			merged.Entries[at].Value = overlay(e.Value, merged.Entries[at].Value)
		} else {
			merged.Entries = append(merged.Entries, e)
		}
	}
	return &merged
}

// checkUnusedClasses finds a mistake before the day on which a service names the class.
func (d *decoder) checkUnusedClasses() {
	for name, class := range d.classFields {
		if d.usedClasses[name] {
			continue
		}
		o := class
		s := model.Service{Strategy: chosen[model.Strategy](o.optional("strategy")), Failover: decodeFailover(o.optional("failover"))}
		chosen[model.Durability](o.optional("durability"))
		decodeObjectives(o.optional("objectives"), s)
		each(o.optional("residency"), field.jurisdiction)
		each(o.optional("allow_faults"), chosen[model.FaultKind])
		d.readiness(o.optional("readiness"))
		d.serviceRunbooks(o.optional("runbooks"), s)
	}
}
