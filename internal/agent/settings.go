package agent

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/agent/adopt"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

func (d *database) certificates() postgres.Certificates {
	return postgres.Certificates{CA: d.dir.CAFile(), Cert: d.dir.CertFile(), Key: d.dir.KeyFile()}
}

func (d *database) upstream(a model.Assignment) postgres.Upstream {
	layout := a.Ownership.Layouts[d.dir.Identity.Name]
	upstream := postgres.Upstream{
		Address: a.Database.Nodes[cmp.Or(a.Source, a.Holder)].Postgres, NoSlot: a.Source != "",
		Standby: d.dir.Identity.Name, Certificates: d.certificates(), Home: d.Home,
		WALDir: layout.WALDir, Tablespaces: layout.Tablespaces,
	}
	if a.Passwords() {
		upstream.PasswordFile = d.passwordFile()
	}
	return upstream
}

func (d *database) settings(a model.Assignment) postgres.Settings {
	settings := postgres.Settings{
		Inherited: adopt.Inherited(a.Ownership, d.dir.Identity.Name),
		Node:      d.dir.Identity.Name, Certificates: d.certificates(), Parameters: d.parameters(a), HBA: a.Database.HBA,
		Nodes: a.Nodes, Servers: slices.Sorted(maps.Keys(a.Servers)), Synchronous: awaited(a), Followers: d.followers,
		Passwords: a.Passwords(), Running: d.session != nil,
	}
	if a.Archiving != nil {
		settings.ArchiveTimeout = a.Archiving.Spec.Backup.ArchiveTimeout.Std()
	}
	if a.Holder != settings.Node && a.Source != settings.Node {
		settings.Upstream = new(d.upstream(a))
	}
	return settings
}

// clientTLS is what a node offers to clients where TLS is its owner's.
type clientTLS struct {
	served  model.ServedTLS
	trouble error
}

func (c clientTLS) warnings() (all []string) {
	if len(c.served.Lacking) > 0 {
		all = append(all, "clients that verify it, or log in by certificate, may fail until it has these files: "+strings.Join(c.served.Lacking, ", "))
	}
	if c.trouble != nil {
		all = append(all, c.trouble.Error())
	}
	return all
}

// keepOwners does what follows from leaving TLS and the cap on slots to the owner.
func (d *database) keepOwners(ctx context.Context, a model.Assignment) error {
	served, trouble := d.Served(d.settings(a))
	d.tls = clientTLS{model.ServedTLS(served), trouble}
	if a.Ownership.Adopted == 0 {
		return nil
	}
	return d.session.LimitSlots(ctx, postgres.SlotLimit)
}
