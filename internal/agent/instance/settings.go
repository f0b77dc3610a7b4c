package instance

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/agent/adopt"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

func (d *Database) certificates() postgres.Certificates {
	return postgres.Certificates{CA: d.Dir.CAFile(), Cert: d.Dir.CertFile(), Key: d.Dir.KeyFile()}
}

func (d *Database) upstream(a model.Assignment) postgres.Upstream {
	layout := a.Ownership.Layouts[d.name()]
	upstream := postgres.Upstream{
		Address: a.Database.Nodes[cmp.Or(a.Source, a.Holder)].Postgres, NoSlot: a.Source != "",
		Standby: d.name(), Certificates: d.certificates(), Home: d.Home,
		WALDir: layout.WALDir, Tablespaces: layout.Tablespaces,
	}
	if a.Passwords() {
		upstream.PasswordFile = d.passwordFile()
	}
	return upstream
}

func (d *Database) settings(a model.Assignment) postgres.Settings {
	settings := postgres.Settings{
		Inherited: adopt.Inherited(a.Ownership, d.name()),
		Node:      d.name(), Certificates: d.certificates(), Parameters: d.parameters(a), HBA: a.Database.HBA,
		Nodes: a.Nodes, Servers: slices.Sorted(maps.Keys(a.Servers)), Synchronous: reconcile.Awaited(a), Followers: d.followers,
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
		all = append(all, "clients that verify it, or log in by certificate, may fail until it has these files: "+
			strings.Join(c.served.Lacking, ", "))
	}
	if c.trouble != nil {
		all = append(all, c.trouble.Error())
	}
	return all
}

// keepOwnersSettings does what follows from leaving TLS and the cap on slots to the owner.
func (d *Database) keepOwnersSettings(ctx context.Context, a model.Assignment) error {
	d.tls.served, d.tls.trouble = d.Served(d.settings(a))
	if a.Ownership.Adopted == 0 {
		return nil
	}
	return d.session.LimitSlots(ctx, postgres.SlotLimit)
}

// passwordFile is outside the data directory, so that no clone or backup has it.
func (d *Database) passwordFile() string { return filepath.Join(d.Dir.StateDir(), "pgpass") }

func (d *Database) keepPasswordFile(a model.Assignment) error {
	if !a.Passwords() || a.Holder == d.name() {
		return nil
	}
	_, err := pgconf.Edit(d.passwordFile(), func(string) string {
		return "*:*:*:" + postgres.LoginRole(d.Dir.Identity) + ":" + d.Dir.Credentials.Password(a.Service) + "\n"
	})
	return err
}

// SynchronizesSlots reports whether logical slots wait for the standbys that follow.
func (d *Database) SynchronizesSlots(a model.Assignment) bool { return d.SyncsSlots(d.settings(a)) }

// SetFollowers names those standbys.
func (d *Database) SetFollowers(followers []model.MemberName) {
	if !slices.Equal(followers, d.followers) {
		d.followers, d.configured = followers, 0
	}
}
