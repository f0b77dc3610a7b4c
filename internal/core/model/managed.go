package model

import (
	"maps"
	"slices"
)

// The drivers of databases that AWS runs.
const (
	DriverRDS    DatabaseDriver = "rds"
	DriverAurora DatabaseDriver = "aurora-global"
)

// Managed is a PostgreSQL database that AWS runs. It has no agents, and so no lease.
type Managed struct {
	Driver DatabaseDriver `json:"driver"`
	// GlobalCluster is for Aurora.
	GlobalCluster string `json:"global_cluster,omitempty"`
	// Retention is how long a promoted RDS replica keeps its backups.
	Retention Duration                     `json:"backup_retention_seconds,omitempty"`
	Members   map[RegionName]ManagedMember `json:"regions"`
	Login     Login                        `json:"login"`
	// Tests is nil if there are no restore tests.
	Tests *ManagedTests `json:"backup,omitempty"`
}

// ManagedMember is the RDS instance or the Aurora cluster of one region.
type ManagedMember struct {
	ID       string  `json:"id"`
	Endpoint Address `json:"endpoint"`
}

// Login says how the servers log in to a managed database.
type Login struct {
	User         string `json:"user"`
	Database     string `json:"database"`
	PasswordFile string `json:"password_file,omitempty"`
	PasswordEnv  string `json:"password_env,omitempty"`
	// CAFile holds the authorities that the endpoints are verified against. Without it there is no TLS.
	CAFile string `json:"ca_file,omitempty"`
}

// ManagedTests says when and how a managed database's backups are tested.
type ManagedTests struct {
	Objectives Objectives `json:"objectives"`
	Schedule   Schedule   `json:"schedule,omitzero"`
	Checks     []Check    `json:"checks,omitempty"`
	Timeout    Duration   `json:"timeout_seconds"`
	// InstanceClass and SecurityGroups are the source's where they are empty.
	InstanceClass  string                `json:"instance_class,omitempty"`
	SecurityGroups map[RegionName]string `json:"security_groups,omitempty"`
}

// Regions lists the members' regions in order of name.
func (m Managed) Regions() []RegionName { return slices.Sorted(maps.Keys(m.Members)) }

// Schedules returns what says when the service's jobs are due, or nil if it has none.
func (s Service) Schedules() *Backup {
	if s.Managed == nil || s.Managed.Tests == nil {
		return s.Backup
	}
	return &Backup{Objectives: s.Managed.Tests.Objectives, Verify: Verify{Schedule: s.Managed.Tests.Schedule}}
}
