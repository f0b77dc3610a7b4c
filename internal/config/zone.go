package config

import (
	"maps"
	"slices"
	"time"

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
	o := f.shaped(zoneShape)
	zone := model.Zone{
		Provider:  oneOf(o.optional("provider"), model.ProviderBuiltin, model.ProviderRoute53, model.ProviderRFC2136, model.ProviderCommand),
		Resolvers: each(o.optional("resolvers"), field.address),
	}
	user, every := "the "+string(zone.Provider)+" provider", time.Minute
	switch zone.Provider {
	case model.ProviderBuiltin:
		o.refuse(user, "name_servers", "check_every", "zone_id", "aws", "server", "tsig", "run")
	case model.ProviderRoute53:
		zone.ZoneID, zone.AWS = o.optional("zone_id").hostedZone(), d.aws(o.optional("aws"))
		o.refuse(user, "server", "tsig", "run")
	case model.ProviderRFC2136:
		zone.Server, zone.TSIG, every = o.required("server").address(), decodeTSIG(o.required("tsig")), 10*time.Second
		o.refuse(user, "zone_id", "aws", "run")
	case model.ProviderCommand:
		zone.Run = o.required("run").hook()
		o.refuse(user, "zone_id", "aws", "server", "tsig")
	}
	if zone.Remote() {
		zone.NameServers, zone.CheckEvery = each(o.optional("name_servers"), field.address), o.optional("check_every").duration(every, time.Second, model.OneDay)
	}
	return zone
}

func decodeTSIG(f field) model.TSIG {
	if !f.present() {
		return model.TSIG{}
	}
	o := f.shaped(tsigShape)
	file, env := o.either("secret_file", "secret_env")
	return model.TSIG{
		Name:       o.required("name").domainName(),
		Algorithm:  oneOf(o.optional("algorithm"), "hmac-sha256", "hmac-sha1", "hmac-sha224", "hmac-sha384", "hmac-sha512"),
		SecretFile: file.file(), SecretEnv: env.matching(envPattern, "the name of an environment variable"),
	}
}

var hostedZonePattern = newPattern(`^[A-Z0-9]{1,32}$`)

func (f field) hostedZone() model.HostedZone {
	return model.HostedZone(f.matching(hostedZonePattern, "the id of a hosted zone, such as Z2P70J7HTTTPLU"))
}

func (d *decoder) zoneNames() []model.DomainName { return slices.Sorted(maps.Keys(d.topology.Zones)) }
