// Package config reads a topology file into a [model.Topology], and says where it is wrong.
package config

import (
	_ "embed"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
)

// Parse reads a topology file. Its error is a [yamltree.Errors] with the problems
// that it found, labelled with fileName.
func Parse(fileName string, data []byte) (model.Topology, error) {
	r := &yamltree.Report{File: fileName}
	_, root := yamltree.Read(r, data)
	if root == nil {
		return model.Topology{}, r.Err()
	}
	return decodeTree(r, root)
}

func decodeTree(r *yamltree.Report, root *yamltree.Node) (model.Topology, error) {
	d := decoder{names: claims{}, addresses: claims{}, dataDirs: claims{}, records: claims{}}
	d.decode(field{report: r, line: root.Line, node: root})
	if err := r.Err(); err != nil {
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
	// faultyRepositories and faultyServices have an error of their own, so none is given where they are used.
	faultyServices     map[model.ServiceName]bool
	faultyRepositories map[model.RepositoryName]bool
	foreignDirs        []foreignDir
	// scaled says which capacity has each workload.
	scaled map[string]string

	names, addresses, dataDirs, records claims
}

func (d *decoder) decode(root field) {
	o := root.as(shape.File).object()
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
		d.serviceNames = append(d.serviceNames, model.ServiceName(p.key.node.Text))
	}
	d.channels(o.optional("notifications"))
	d.runbooks(o.optional("runbooks"))
	d.classes(o.optional("classes"))
	for _, p := range services {
		name, problems := model.ServiceName(p.key.name()), len(root.report.Problems)
		put(&d.topology.Services, name, d.service(p.value))
		put(&d.faultyServices, name, len(root.report.Problems) > problems)
	}
	for _, p := range o.optional("proxies").pairs() {
		put(&d.topology.Proxies, model.MemberName(d.newName(p.key)), d.proxy(p.value))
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
		by.errorf("is %s, as is %s on line %d; expected %s", by.node.Describe(), first.path, first.line, expected)
		return
	}
	c[thing] = by
}

// Starter is a commented topology file to begin with. It names [SchemaFile], beside it, for editors.
//
//go:embed starter.yaml
var Starter string

// SchemaFile is the usual name of the file that holds [shape.JSONSchema].
const SchemaFile = "failoverd.schema.json"
