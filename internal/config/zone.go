package config

import (
	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
)

func (d *decoder) zones(f field) {
	names := claims{}
	pairs := f.pairs()
	d.zonesInDoubt = f.present() && !f.empty() && len(pairs) == 0
	for _, p := range pairs {
		name := p.key.domainName()
		names.take(string(name), p.key, "each zone once")
		zone := d.zone(p.value)
		if name == "" {
			d.zonesInDoubt = true
			continue
		}
		put(&d.topology.Zones, name, zone)
	}
}

func (d *decoder) zone(f field) model.Zone {
	o := f.object()
	zone := model.Zone{
		Provider:  chosen[model.ZoneProvider](o.optional("provider")),
		Resolvers: each(o.optional("resolvers"), field.address),
	}
	every := shape.UsualZoneCheck
	switch zone.Provider {
	case "":
		return zone
	case model.ProviderRoute53:
		zone.ZoneID, zone.AWS = o.optional("zone_id").hostedZone(), d.aws(o.optional("aws"))
	case model.ProviderRFC2136:
		zone.Server, zone.TSIG, every = o.required("server").address(), decodeTSIG(o.required("tsig")), shape.RFC2136ZoneCheck
	case model.ProviderCommand:
		zone.Run = o.required("run").hook()
	}
	o.refuseUnused("the "+string(zone.Provider)+" provider", string(zone.Provider))
	if zone.Remote() {
		zone.NameServers, zone.CheckEvery = each(o.optional("name_servers"), field.address), o.optional("check_every").durationOr(every)
	}
	return zone
}

func decodeTSIG(f field) model.TSIG {
	if !f.present() {
		return model.TSIG{}
	}
	o := f.object()
	file, env := o.either("secret_file", "secret_env")
	return model.TSIG{
		Name:       o.required("name").domainName(),
		Algorithm:  chosen[string](o.optional("algorithm")),
		SecretFile: file.file(), SecretEnv: env.matching("the name of an environment variable"),
	}
}

func (f field) hostedZone() model.HostedZone {
	return model.HostedZone(f.matching("the id of a hosted zone, such as Z2P70J7HTTTPLU"))
}
