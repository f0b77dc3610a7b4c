package shape

import (
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

var databaseShape = Section{Title: "database", Keys: []Key{
	k("driver", choice(model.DriverPostgres), Default("postgres"), "PostgreSQL, run by agents."),
	k("durability", choice(model.Async, model.Sync, model.SyncStrict), says("`sync`, or `async` with the strategy `backup-restore`"),
		"`async`: a commit waits for no standby. `sync`: it waits for one while one keeps up, and goes on alone otherwise. "+
			"`sync-strict`: it always waits, so there must be two nodes."),
	k("bin_dir", aDirectory, says("found by the agent"), "The directory of `initdb`, `postgres` and the rest."),
	k("parameters", Map{Text{"name", parameterPattern}, aText}, None,
		"PostgreSQL settings. A name is letters, digits, `_` and `.`, in any case. A value is one line, without PostgreSQL's quotes."),
	k("hba", List{aText}, None, "Lines of `pg_hba.conf`, which follow failoverd's own. Each starts with "+Choices(ConnectionTypes)+"."),
	k("nodes", byName(nodeShape), needed, "The instances."),
}}

var nodeShape = keysOf(
	k("region", aName, needed, "Where it runs."),
	k("address", anAddress, needed, "Where its agent listens."),
	k("postgres", anAddress, needed, "Where PostgreSQL listens."),
	k("data_dir", aDirectory, needed, "Its data directory. Nodes on one host cannot share it. "+
		"One that already holds a database is left alone until you [adopt](adopt.md) it."),
	k("bin_dir", aDirectory, says("the database's"), "The directory of this node's programs."),
	agentHealthKey,
)

var backupShape = Section{Title: "backup", By: "engine", Keys: []Key{
	k("engine", choice(model.EngineBuiltin, model.EnginePgBackRest), Default("builtin"), "What takes the backups."),
	k("stanza", like(stanzaPattern), needed, "The stanza's name.", "pgbackrest"),
	k("config_file", aFile, says("pgBackRest's own"), "The file to pass as `--config`.", "pgbackrest"),
	k("repositories", List{aName}, needed, "1 to 8. Each gets every backup and all WAL. A restore tries them in this order.", "builtin"),
	k("schedule", aSchedule, Default("0 2 * * *"), "When to take a base backup."),
	k("time_zone", aTimeZone, Default("UTC"), "The zone of both schedules."),
	k("retain", Within("1s", "3650d"), Default("35d"), "How far back a restore must be able to go.", "builtin"),
	k("archive_timeout", Within("1s", "1d"), Default("1m"), "How long a commit may wait for its WAL segment to be closed and archived."),
	k("objectives", backupObjectivesShape, None, "What restore tests are judged by."),
	k("verify", verifyShape, None, "Restore tests."),
}}

var backupObjectivesShape = keysOf(
	k("rto", Within("1ms", "365d"), says("the service's"), "The longest restore that a test accepts."),
	k("rpo", Within("1ms", "365d"), says("the service's, or twice `archive_timeout` if that is more"),
		"How far the archive may be behind in a test."),
)

var testScheduleKey = k("schedule", aSchedule, Default("0 4 1 * *"), "When to run a restore test.")

var verifyShape = keysOf(
	testScheduleKey,
	k("time_zone", aTimeZone, says("the backups'"), "The zone of that schedule."),
	k("node", aName, says("the last node by name outside the home region, else the last"), "One of the service's nodes, or an agent. "+
		"It gets the key that reads backups, so [run `drctl init` again](credentials.md#node-directories) after a change."),
	k("scratch_dir", aDirectory, says("`scratch/` in the node's directory"),
		"Where the test restores to. It cannot be inside a `data_dir` of that host."),
	k("rate_limit", Text{"1kB/s to 100GB/s", RatePattern}, None,
		"How fast a test may fetch, such as `50MB/s`. The units are `kB`, `MB`, `GB`, `KiB`, `MiB` and `GiB`."),
	k("checks", List{queryShape}, None, "Up to 100 queries to run on the restored copy."),
)

var queryShape = keysOf(
	k("name", aName, needed, "Any but `manifest`, `heartbeat` and `amcheck`, which every test runs."),
	k("database", aText, Default("postgres"), "Where to run it."),
	k("sql", aText, needed, "A query that gives one boolean, true to pass. Up to 16 KiB, on any number of lines."),
)

var anIdentifier = like(identifierPattern)

// ManagedDatabase takes the place of the usual database section if its driver is one of AWS.
var ManagedDatabase = Section{Title: "A managed database", By: "driver", Keys: []Key{
	k("driver", choice(model.DriverRDS, model.DriverAurora), needed, "What AWS runs."),
	k("durability", choice(model.Async), Default("async"), "A commit waits for no other region."),
	k("global_cluster", anIdentifier, needed, "Its identifier.", "aurora-global"),
	k("backup_retention", Within("1d", "35d"), Default("7d"), "How many whole days a promoted replica keeps its backups.", "rds"),
	k("regions", byRegion(managedMemberShape), needed, "The one at `home` is the first primary."),
	k("login", loginShape, needed, "How the servers log in."),
}}

var managedMemberShape = Section{Either: []string{"instance", "cluster"}, Keys: []Key{
	k("instance", anIdentifier, says("required for `rds`"), "The instance's identifier."),
	k("cluster", anIdentifier, says("required for Aurora"), "The regional cluster's identifier."),
	k("endpoint", anAddress, needed, "For Aurora, the regional cluster's own."),
}}

var loginShape = Section{Keys: slices.Concat([]Key{
	k("user", aText, needed, "A role."),
	k("database", aText, Default("postgres"), "Where the heartbeat is kept."),
}, secretKeys("password", "The role's password."), []Key{
	k("ca_file", aFile, says("required with TLS"), "RDS's certificate bundle."),
	k("tls", Flag{}, Default("true"), "Whether to use TLS."),
})}

// ManagedBackup then takes the place of the backup section.
var ManagedBackup = Section{Title: "Backups of a managed database", Keys: []Key{
	k("objectives", managedObjectivesShape, None, "What restore tests are judged by."),
	k("verify", managedVerifyShape, None, "Restore tests."),
}}

var managedObjectivesShape = keysOf(
	k("rto", Within("1ms", "365d"), Default("1h"), "The longest restore that a test accepts."),
	k("rpo", Within("1ms", "365d"), Default("10m"), "How far the backups may be behind in a test."),
)

var managedVerifyShape = keysOf(
	testScheduleKey,
	k("time_zone", aTimeZone, Default("UTC"), "The zone of that schedule."),
	k("checks", List{queryShape}, None, "Queries that run read-only as `login.user`, with today's password."),
	k("timeout", Within("1s", "7d"), Default("6h"), "The limit on the restore."),
	k("instance_class", like(instanceClassPattern), says("required for Aurora, else the source's"), "That of the copy."),
	k("security_groups", byRegion(aSecurityGroup), says("the source's"),
		"Use one with no way out if the database has subscriptions or foreign tables."),
)

// ConnectionTypes are the words that a line of pg_hba.conf can start with.
var ConnectionTypes = []string{"local", "host", "hostssl", "hostnossl", "hostgssenc", "hostnogssenc"}
