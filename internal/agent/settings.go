package agent

import (
	"cmp"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/adopt"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/postgres"
)

func (d *database) certificates() postgres.Certificates {
	return postgres.Certificates{CA: d.dir.CAFile(), Cert: d.dir.CertFile(), Key: d.dir.KeyFile()}
}

func (d *database) upstream(a api.Assignment) postgres.Upstream {
	layout := a.Custody.Layouts[d.dir.Identity.Name]
	return postgres.Upstream{
		Address: a.Database.Nodes[cmp.Or(a.Source, a.Holder)].Postgres, NoSlot: a.Source != "",
		Standby: d.dir.Identity.Name, Certificates: d.certificates(),
		WALDir: layout.WALDir, Tablespaces: layout.Tablespaces,
	}
}

func (d *database) settings(a api.Assignment) postgres.Settings {
	settings := postgres.Settings{
		Inherited: adopt.Inherited(a.Custody, d.dir.Identity.Name),
		Node:      d.dir.Identity.Name, Certificates: d.certificates(), Parameters: maps.Clone(a.Database.Parameters), HBA: a.Database.HBA,
		Nodes: a.Nodes, Servers: slices.Sorted(maps.Keys(a.Servers)), Synchronous: awaited(a), Followers: d.followers,
	}
	maps.DeleteFunc(settings.Parameters, func(name, _ string) bool { return slices.Contains(d.rejected, name) })
	if a.Archiving != nil {
		settings.ArchiveTimeout = a.Archiving.Spec.Backup.ArchiveTimeout.Std()
	}
	if a.Holder != settings.Node && a.Source != settings.Node {
		settings.Upstream = new(d.upstream(a))
	}
	return settings
}
