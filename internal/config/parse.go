// Package config reads a topology file into a [model.Topology], and says where it is wrong.
package config

import (
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Parse reads a topology file. Its error is an [Errors] with the problems
// that it found, labelled with fileName.
func Parse(fileName string, data []byte) (model.Topology, error) {
	r := &report{file: fileName}
	text, ok := readText(r, data)
	if !ok {
		return model.Topology{}, r.err()
	}
	root, ok := readTree(r, text)
	if !ok {
		return model.Topology{}, r.err()
	}
	return decodeTree(r, root)
}

func decodeTree(r *report, root *node) (model.Topology, error) {
	d := decoder{names: claims{}, addresses: claims{}, dataDirs: claims{}, records: claims{}}
	d.decode(field{report: r, line: root.line, node: root})
	if err := r.err(); err != nil {
		return model.Topology{}, err
	}
	return d.topology, nil
}

// decoder fills a topology in, one section after another, so that each can be
// checked against those before it whatever their order in the file.
type decoder struct {
	topology     model.Topology
	regionNames  []model.RegionName
	awsDefaults  model.AWS
	serviceNames []model.ServiceName
	classFields  map[string]field
	usedClasses  map[string]bool
	// inherited is the weight of all that classes have given to services.
	inherited int
	// A section is in doubt if a name in it could not be read.
	zonesInDoubt, agentsInDoubt, repositoriesInDoubt bool
	// faultyRepositories have an error of their own, so none is given where they are used.
	faultyRepositories map[model.RepositoryName]bool
	foreignDirs        []foreignDir
	// scaled says which capacity has each workload.
	scaled map[string]string

	names, addresses, dataDirs, records claims
}

func (d *decoder) decode(root field) {
	o := root.as(fileShape).object()
	d.topology.Cluster = o.required("cluster").name()
	d.awsDefaults = d.aws(o.optional("aws"))
	d.regions(o.required("regions"))
	d.servers(o.required("servers"))
	d.zones(o.optional("zones"))
	d.repositories(o.optional("repositories"))
	d.agents(o.optional("agents"))
	d.repositoriesInDoubt = d.repositoriesInDoubt || o.excuses("repositories")
	d.agentsInDoubt = d.agentsInDoubt || o.excuses("agents")
	services := o.optional("services").pairs()
	for _, p := range services {
		d.serviceNames = append(d.serviceNames, model.ServiceName(p.key.node.text))
	}
	d.channels(o.optional("notifications"))
	d.runbooks(o.optional("runbooks"))
	d.classes(o.optional("classes"))
	for _, p := range services {
		put(&d.topology.Services, model.ServiceName(p.key.name()), d.service(p.value))
	}
	d.checkForeignDirs()
	d.checkUnusedClasses()
	d.checkCycles(services)
	for _, p := range o.optional("drills").pairs() {
		put(&d.topology.Drills, model.DrillName(p.key.name()), d.drill(p.value))
	}
}

// put makes a map only when it gets an entry, so that a topology is equal to
// itself after a trip through JSON.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// claims remembers which field took each of a set of things that cannot be shared.
type claims map[string]field

func (c claims) take(thing string, by field, expected string) {
	if thing == "" {
		return
	}
	if first, taken := c[thing]; taken {
		by.errorf("is %s, as is %s on line %d; expected %s", by.node.describe(), first.path, first.line, expected)
		return
	}
	c[thing] = by
}

// reservedNames are the directories that drctl init makes for people.
var reservedNames = []string{"admin", "operator", "viewer"}

// newName reads the name of a region, server, node or agent.
func (d *decoder) newName(key field) string {
	name := key.name()
	if slices.Contains(reservedNames, name) {
		key.expected("another name, since admin, operator and viewer are reserved")
	}
	d.names.take(name, key, "a name of its own, since regions, servers, nodes and agents share one set of names")
	// A wrong name is kept, so that what refers to it is not reported as well.
	return key.node.text
}

func (d *decoder) regions(f field) {
	if f.empty() {
		f.errorf("is empty; expected at least one region")
	}
	for _, p := range f.pairs() {
		name := model.RegionName(d.newName(p.key))
		o := p.value.object()
		region := model.Region{Jurisdiction: o.optional("jurisdiction").jurisdiction()}
		if aws := o.optional("aws"); aws.present() {
			region.AWS = d.aws(aws)
		}
		put(&d.topology.Regions, name, region)
		if model.IsName(string(name)) {
			d.regionNames = append(d.regionNames, name)
		}
	}
	slices.Sort(d.regionNames)
}

// region reads a reference to a region.
func (d *decoder) region(f field) model.RegionName {
	text, ok := f.text("the name of a region")
	if _, known := d.topology.Regions[model.RegionName(text)]; ok && known {
		return model.RegionName(text)
	}
	if ok && len(d.regionNames) > 0 {
		f.expected("one of the regions: %s%s", choices(d.regionNames), suggestion(text, d.regionNames))
	}
	return ""
}

func (d *decoder) servers(f field) {
	pairs := f.pairs()
	if n := len(pairs); f.empty() || n > 0 && n != 1 && n != 3 && n != 5 {
		f.errorf("has %d servers; expected 3 or 5, or 1 for trying things out", n)
	}
	for _, p := range pairs {
		name := model.MemberName(d.newName(p.key))
		o := p.value.object()
		server := model.Server{Region: d.region(o.required("region")), Address: d.ownAddress(o.required("address"))}
		server.DNS = d.ownListener(o.optional("dns"), server.Address.Host())
		server.Health = d.ownListener(o.optional("health"), server.Address.Host())
		put(&d.topology.Servers, name, server)
	}
}

const ownAddress = "an address of its own"

func (d *decoder) ownAddress(f field) model.Address {
	address := f.address()
	d.addresses.take(string(address), f, ownAddress)
	return address
}

// ownListener lets servers on different hosts each have the same wildcard or
// loopback address.
func (d *decoder) ownListener(f field, on model.Host) model.Address {
	address := f.listener()
	switch host := address.Host(); {
	case on == "":
	case isWildcard(host):
		d.addresses.take(string(withPort(on, uint64(address.Port()))), f, "a port of its own")
	case isLoopback(host) && !isLoopback(on):
		d.addresses.take(string(address)+" on "+string(on), f, ownAddress)
	default:
		d.addresses.take(string(address), f, ownAddress)
	}
	return address
}
