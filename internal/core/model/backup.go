package model

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
)

// RepositoryName names a repository.
type RepositoryName string

// Repository is a place for backups. Exactly one of Path and S3 is set.
type Repository struct {
	// Region may be empty if no service with a residency uses the repository.
	Region RegionName `json:"region,omitempty"`
	Path   string     `json:"path,omitempty"`
	S3     S3         `json:"s3,omitzero"`
}

// S3 is a bucket, and how to get at it.
type S3 struct {
	Bucket string `json:"bucket"`
	// Prefix has no slash at either end.
	Prefix   string `json:"prefix,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
	// Region is the bucket's region at its provider, such as us-east-1.
	Region     string `json:"region,omitempty"`
	PathStyle  bool   `json:"path_style,omitempty"`
	RoleARN    string `json:"role_arn,omitempty"`
	ExternalID string `json:"external_id,omitempty"`
	Profile    string `json:"profile,omitempty"`
	// CredentialsFile is absolute, or relative to the directory of whoever reads it.
	CredentialsFile string     `json:"credentials_file,omitempty"`
	ObjectLock      ObjectLock `json:"object_lock,omitzero"`
}

// LockMode says who may remove a locked object early.
type LockMode string

// The modes of S3 Object Lock.
const (
	LockGovernance LockMode = "governance"
	LockCompliance LockMode = "compliance"
)

// ObjectLock keeps each object from being removed for a time after it is written.
type ObjectLock struct {
	Mode   LockMode `json:"mode"`
	Retain Duration `json:"retain_seconds"`
}

// Backup says how a service's database is backed up, and how that is tested.
type Backup struct {
	Engine BackupEngine `json:"engine"`
	// Stanza and ConfigFile are for pgBackRest.
	Stanza     string `json:"stanza,omitempty"`
	ConfigFile string `json:"config_file,omitempty"`
	// Repositories and Retain are for the built-in engine.
	Repositories   []RepositoryName `json:"repositories,omitempty"`
	Retain         Duration         `json:"retain_seconds,omitempty"`
	Schedule       Schedule         `json:"schedule,omitzero"`
	ArchiveTimeout Duration         `json:"archive_timeout_seconds"`
	// Objectives are what restore tests are judged by.
	Objectives Objectives `json:"objectives"`
	Verify     Verify     `json:"verify"`
}

// Verify says when and where restore tests run.
type Verify struct {
	Schedule Schedule `json:"schedule,omitzero"`
	// Node is one of the service's database nodes, or an [Agent].
	Node MemberName `json:"node"`
	// ScratchDir is empty for scratch/ in the node's directory.
	ScratchDir string `json:"scratch_dir,omitempty"`
	// RateLimit is in bytes per second, and zero for none.
	RateLimit int64   `json:"rate_limit_bytes_per_second,omitempty"`
	Checks    []Check `json:"checks,omitempty"`
}

// Check is a query that gives true on a good restore.
type Check struct {
	Name     string `json:"name"`
	Database string `json:"database"`
	SQL      string `json:"sql"`
}

// BackupSpec is all that it takes to reach one service's backups.
type BackupSpec struct {
	Service      ServiceName                   `json:"service"`
	Backup       Backup                        `json:"backup"`
	Repositories map[RepositoryName]Repository `json:"repositories,omitempty"`
}

// BackupSpec returns false if there is no such service, or it has no backups.
func (t Topology) BackupSpec(name ServiceName) (BackupSpec, bool) {
	backup := t.Services[name].Backup
	if backup == nil {
		return BackupSpec{}, false
	}
	spec := BackupSpec{Service: name, Backup: *backup}
	for _, repository := range backup.Repositories {
		if spec.Repositories == nil {
			spec.Repositories = map[RepositoryName]Repository{}
		}
		spec.Repositories[repository] = t.Repositories[repository]
	}
	return spec, true
}

// Outside leaves out the repositories of a region, unless there are no others.
func (s BackupSpec) Outside(region RegionName) BackupSpec {
	others := slices.DeleteFunc(slices.Clone(s.Backup.Repositories), func(name RepositoryName) bool {
		return s.Repositories[name].Region == region
	})
	if len(others) > 0 {
		s.Backup.Repositories = others
	}
	return s
}

// Places is a digest of where the backups are. It is empty for a service with none.
func (s BackupSpec) Places() string {
	if len(s.Repositories) == 0 && s.Backup.Stanza == "" {
		return ""
	}
	text, _ := json.Marshal([]any{s.Repositories, s.Backup.Stanza, s.Backup.ConfigFile}) // None of these can fail.
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// BackupEngine says what takes and restores a service's backups.
type BackupEngine string

// The engines.
const (
	EngineBuiltin    BackupEngine = "builtin"
	EnginePgBackRest BackupEngine = "pgbackrest"
)

// BackupTraits say how an engine works. Code asks for these, and never which engine it has.
type BackupTraits struct {
	// UsesKey is set if only the cluster's backup key can read the backups.
	UsesKey bool
	// UsesRepositories is set if it writes to the topology's repositories, which the agents also
	// stream WAL to, check, expire, and keep the topology in.
	UsesRepositories bool
	// PlacesTablespaces is set if it can restore a tablespace straight to another volume.
	PlacesTablespaces bool
	// OwnRepository names the place that an engine is configured with outside the topology.
	OwnRepository RepositoryName
	// UsesArchiveCommand is set if WAL reaches it through the user's archive_command.
	UsesArchiveCommand bool
	// PrimaryOnly is set if it cannot back up a standby.
	PrimaryOnly bool
}

var backupTraits = map[BackupEngine]BackupTraits{
	EngineBuiltin:    {UsesKey: true, UsesRepositories: true, PlacesTablespaces: true},
	EnginePgBackRest: {OwnRepository: "pgbackrest", UsesArchiveCommand: true, PrimaryOnly: true},
}

// Traits are those of the engine.
func (b Backup) Traits() BackupTraits { return backupTraits[b.Engine] }

// Destinations names where the backups go, whichever the engine.
func (b Backup) Destinations() []RepositoryName {
	if own := b.Traits().OwnRepository; own != "" {
		return []RepositoryName{own}
	}
	return b.Repositories
}
