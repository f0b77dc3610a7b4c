package config

import (
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

// A class is defaults for the services that name it. It is laid under a service
// before that is read, so every rule sees the values that will hold.

func (d *decoder) classes(f field) {
	for _, p := range f.pairs() {
		p.key.name()
		put(&d.classFields, p.key.node.text, p.value.object().field)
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
	if d.inherited > maxWeight {
		return service
	} else if d.inherited += class.node.weight(); d.inherited > maxWeight {
		service.errorf("names the class %s, with which the classes add more than %d MiB to the file", name, maxWeight>>20)
	}
	defaults := &node{kind: mapping}
	for _, e := range class.node.entries {
		switch {
		case !slices.Contains(class.section().names(), e.key):
		case e.key != "durability":
			defaults.entries = append(defaults.entries, e)
		case service.optional("database").present():
			defaults.entries = append(defaults.entries, entry{"database", e.line, &node{kind: mapping, line: e.line, entries: []entry{e}}})
		}
	}
	service.node = overlay(defaults, service.node)
	return service
}

// overlay fills in what a mapping lacks. Anything else stands as it is.
func overlay(under, over *node) *node {
	if over.kind == null {
		return under
	} else if under.kind != mapping || over.kind != mapping {
		return over
	}
	merged := *over
	merged.entries = slices.Clone(over.entries)
	for _, e := range under.entries {
		if at := slices.IndexFunc(merged.entries, func(own entry) bool { return own.key == e.key }); at >= 0 {
			merged.entries[at].value = overlay(e.value, merged.entries[at].value)
		} else {
			merged.entries = append(merged.entries, e)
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
