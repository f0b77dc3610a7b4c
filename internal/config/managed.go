package config

import (
	"strings"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
)

// isManaged looks ahead at a database's driver, on which its other keys depend.
func isManaged(database field) bool {
	driver := database.optional("driver")
	return driver.present() && (driver.node.Text == string(model.DriverRDS) || driver.node.Text == string(model.DriverAurora))
}

// identifier reads a name as RDS stores it.
func (f field) identifier() string {
	return strings.ToLower(f.matching("an RDS identifier: letters, digits and single hyphens, starting with a letter"))
}

func (d *decoder) managed(f field, s model.Service) *model.Managed {
	o := f.as(shape.ManagedDatabase).object()
	m := &model.Managed{Driver: chosen[model.DatabaseDriver](o.optional("driver"))}
	chosen[model.Durability](o.optional("durability"))
	key := "instance"
	if m.Driver == model.DriverAurora {
		key, m.GlobalCluster = "cluster", o.required("global_cluster").identifier()
	} else {
		retention := o.optional("backup_retention")
		if m.Retention = retention.duration(); m.Retention.Std()%model.OneDay != 0 {
			retention.expected("a whole number of days")
		}
	}
	o.refuseUnused("the "+string(m.Driver)+" driver", string(m.Driver))
	regions := o.required("regions")
	m.Members = perRegion(d, regions, func(f field) model.ManagedMember {
		member := f.objectOf(key, "endpoint")
		return model.ManagedMember{ID: member.required(key).identifier(), Endpoint: d.ownAddress(member.required("endpoint"))}
	})
	for _, p := range regions.pairs() {
		if _, known := d.topology.Regions[model.RegionName(p.key.node.Text)]; known {
			d.requireAWS(p.value, model.RegionName(p.key.node.Text))
			d.checkResidency(p.key, s, model.RegionName(p.key.node.Text))
		}
	}
	if _, atHome := m.Members[s.Home]; !atHome && s.Home != "" && len(m.Members) > 0 {
		regions.errorf("has nothing in %s, the service's home; expected the primary there", s.Home)
	}
	if login := o.required("login"); login.present() {
		m.Login = decodeLogin(login)
	}
	return m
}

func decodeLogin(f field) model.Login {
	o := f.object()
	login := model.Login{
		User:     o.required("user").satisfying("the name of a role, of at most 63 bytes", isSQLName),
		Database: o.optional("database").databaseName(),
	}
	login.PasswordFile, login.PasswordEnv = decodeSecret(o, "password")
	if o.optional("tls").flag() {
		login.CAFile = o.required("ca_file").file()
	} else {
		o.refuse("a login without TLS", "ca_file")
	}
	return login
}

func (d *decoder) managedTests(f field, m *model.Managed) *model.ManagedTests {
	o := f.as(shape.ManagedBackup).object()
	objectives := o.optional("objectives").object()
	verify := o.optional("verify").object()
	class := verify.optional("instance_class")
	if m.Driver == model.DriverAurora {
		class = verify.required("instance_class")
	}
	return &model.ManagedTests{
		Objectives: model.Objectives{
			RTO: objectives.optional("rto").duration(),
			RPO: objectives.optional("rpo").duration(),
		},
		Schedule:       verify.optional("schedule").schedule(verify.optional("time_zone").timeZone()),
		Checks:         decodeChecks(verify.optional("checks")),
		Timeout:        verify.optional("timeout").duration(),
		InstanceClass:  class.matching("an instance class, such as db.r6g.large"),
		SecurityGroups: perRegion(d, verify.optional("security_groups"), field.securityGroup),
	}
}

// checkManaged refuses a service whose managed database could not move as the file says.
func checkManaged(o object, s model.Service) {
	failover := object{field: o.optional("failover")}
	if mode := s.Failover.Mode; (mode == model.Automatic || mode == model.Approval) && !s.HasProvingFencer() && !o.excuses("fencers") {
		failover.optional("mode").expected("manual, or a fencer that shows the old primary to have stopped, " +
			"since a managed database has no lease; " +
			"a security group does so only with connection_lifetime")
	}
	if s.Managed.Driver == model.DriverRDS {
		failover.refuse("the rds driver, which has no switchover,", "leave_after")
	}
}
