package model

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
