package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
)

// reservedNames are the directories that drctl init makes for people.
var reservedNames = []string{"admin", "operator", "viewer"}

// newName reads the name of a region, server, node, agent or proxy.
func (d *decoder) newName(key field) string {
	name := key.name()
	if slices.Contains(reservedNames, name) {
		key.expected("another name, since admin, operator and viewer are reserved")
	}
	d.names.take(name, key, "a name of its own, since regions, servers, nodes, agents and proxies share one set of names")
	// A wrong name is kept, so that what refers to it is not reported as well.
	return key.node.Text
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
		f.expected("one of the regions: %s%s", shape.Choices(d.regionNames), shape.Suggestion(text, d.regionNames))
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

func (d *decoder) anyServer(matches func(model.Server) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(d.topology.Servers)), matches)
}

func (d *decoder) agents(f field) {
	pairs := f.pairs()
	d.agentsInDoubt = f.present() && !f.empty() && len(pairs) == 0
	for _, p := range pairs {
		name := model.MemberName(d.newName(p.key))
		o := p.value.object()
		agent := model.Agent{
			Region:  d.region(o.required("region")),
			Address: d.ownAddress(o.required("address")),
			BinDir:  o.optional("bin_dir").directory(),
		}
		agent.Health = d.ownListener(o.optional("health"), agent.Address.Host())
		put(&d.topology.Agents, name, agent)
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
	case host.IsWildcard():
		d.addresses.take(string(withPort(on, uint64(address.Port()))), f, "a port of its own")
	case host.IsLoopback() && !on.IsLoopback():
		d.addresses.take(string(address)+" on "+string(on), f, ownAddress)
	default:
		d.addresses.take(string(address), f, ownAddress)
	}
	return address
}

// aws reads an aws key, and fills in what it lacks from the one at the top of the file.
func (d *decoder) aws(f field) model.AWS { return decodeAccess(f.object(), d.awsDefaults) }

func decodeAccess(o object, usual model.AWS) model.AWS {
	id, role := o.optional("external_id"), o.optional("role_arn")
	if id.present() && !role.present() && usual.RoleARN == "" && !o.excuses("role_arn") {
		id.errorf("is set without role_arn; expected it only with a role to assume")
	}
	return model.AWS{
		Endpoint:        cmp.Or(o.optional("endpoint").url(), usual.Endpoint),
		Region:          cmp.Or(o.optional("region").matching("a region at the provider, such as us-east-1"), usual.Region),
		RoleARN:         cmp.Or(role.matching("the ARN of a role, such as arn:aws:iam::123456789012:role/backups"), usual.RoleARN),
		ExternalID:      cmp.Or(id.matching("2 to 1000 letters, digits and _+=,.@:/-"), usual.ExternalID),
		Profile:         cmp.Or(o.optional("profile").matching("the name of a profile"), usual.Profile),
		CredentialsFile: cmp.Or(o.optional("credentials_file").file(), usual.CredentialsFile),
	}
}

// requireAWS reports a field that has AWS called in a region which does not say where that is.
func (d *decoder) requireAWS(f field, name model.RegionName) {
	if region, known := d.topology.Regions[name]; known && region.AWS.Region == "" {
		f.errorf("is in %s, which has no AWS region; expected regions.%[1]s.aws.region, such as sa-east-1", name)
	}
}
